// --cpu x86-64-v3
// from zero
func.func @main(%a: tensor<4x8192xf32>, %b: tensor<8x8192xf32>) -> (tensor<4x8xf32>) {
  %y = stablehlo.dot_general %a, %b, contracting_dims = [1] x [1] : (tensor<4x8192xf32>, tensor<8x8192xf32>) -> tensor<4x8xf32>
  return %y : tensor<4x8xf32>
}
