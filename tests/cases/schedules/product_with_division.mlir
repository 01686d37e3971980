// --cpu x86-64-v3
// emitter: wide, lanes: 8
func.func @main(%a: tensor<2x32xi32>, %b: tensor<32x8xi32>, %c: tensor<2x8xi64>) -> (tensor<2x8xi64>) {
  %p = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<2x32xi32>, tensor<32x8xi32>) -> tensor<2x8xi32>
  %q = stablehlo.convert %p : (tensor<2x8xi32>) -> tensor<2x8xi64>
  %y = stablehlo.divide %q, %c : tensor<2x8xi64>
  return %y : tensor<2x8xi64>
}
