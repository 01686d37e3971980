// --cpu x86-64-v3
// overlapped
func.func @main(%a: tensor<3x64xf32>) -> (tensor<3x64xf32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %e = stablehlo.sqrt %a : tensor<3x64xf32>
  %s = stablehlo.reduce(%e init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<3x64xf32>, tensor<f32>) -> tensor<3xf32>
  %b = stablehlo.broadcast_in_dim %s, dims = [0] : (tensor<3xf32>) -> tensor<3x64xf32>
  %y = stablehlo.subtract %e, %b : tensor<3x64xf32>
  return %y : tensor<3x64xf32>
}
