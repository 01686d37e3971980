// --cpu x86-64-v4-amx
// matrices of 6 x 16 words
func.func @main(%a: tensor<6x64xui8>, %b: tensor<64x32xi8>) -> (tensor<6x32xi32>) {
  %y = stablehlo.dot_general %a, %b, contracting_dims = [1] x [0] : (tensor<6x64xui8>, tensor<64x32xi8>) -> tensor<6x32xi32>
  return %y : tensor<6x32xi32>
}
