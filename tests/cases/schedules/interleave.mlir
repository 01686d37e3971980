// --cpu x86-64-v3
// interleave [16]
func.func @main(%a: tensor<16x1xf32>, %b: tensor<16x1xf32>) -> (tensor<16x2xf32>) {
  %y = stablehlo.concatenate %a, %b, dim = 1 : (tensor<16x1xf32>, tensor<16x1xf32>) -> tensor<16x2xf32>
  return %y : tensor<16x2xf32>
}
