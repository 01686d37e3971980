// --cpu x86-64-v3
// frame
func.func @main(%a: tensor<4x8xf32>) -> (tensor<6x8xf32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %b = stablehlo.negate %a : tensor<4x8xf32>
  %y = stablehlo.pad %b, %zero, low = [1, 0], high = [1, 0], interior = [0, 0] : (tensor<4x8xf32>, tensor<f32>) -> tensor<6x8xf32>
  return %y : tensor<6x8xf32>
}
