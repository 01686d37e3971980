// --cpu x86-64-v3
// dots
func.func @main(%a: tensor<8x40xf32>, %b: tensor<40xf32>) -> (tensor<8xf32>) {
  %y = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<8x40xf32>, tensor<40xf32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}
