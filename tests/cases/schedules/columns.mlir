// --cpu x86-64-v3
// columns [20, 16]
func.func @main(%a: tensor<20x16xf32>) -> (tensor<16xf32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %y = stablehlo.reduce(%a init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<20x16xf32>, tensor<f32>) -> tensor<16xf32>
  return %y : tensor<16xf32>
}
