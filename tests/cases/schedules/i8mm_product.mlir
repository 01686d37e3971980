// --cpu armv8-a+i8mm+bf16
// multiply: Octets
func.func @main(%x: tensor<8x32xi8>, %w: tensor<32x8xi8>) -> tensor<8x8xi32> {
  %0 = stablehlo.dot %x, %w : (tensor<8x32xi8>, tensor<32x8xi8>) -> tensor<8x8xi32>
  return %0 : tensor<8x8xi32>
}
