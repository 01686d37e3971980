// --cpu x86-64-v3
// 0/32 (peeled), tasks 0..3126
func.func @main(%a: tensor<100003xf32>, %b: tensor<100003xf32>) -> (tensor<100003xf32>) {
  %y = stablehlo.add %a, %b : tensor<100003xf32>
  return %y : tensor<100003xf32>
}
