// --cpu x86-64-v3
// mingled
func.func @main(%a: tensor<8x8xf32>) -> (tensor<8xf32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %y = stablehlo.reduce(%a init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<8x8xf32>, tensor<f32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}
