// --cpu x86-64-v3-vnni
// multiply: Bytes
func.func @main(%x: tensor<8x32xui8>, %w: tensor<32x8xi8>) -> tensor<8x8xi32> {
  %0 = stablehlo.dot %x, %w : (tensor<8x32xui8>, tensor<32x8xi8>) -> tensor<8x8xi32>
  return %0 : tensor<8x8xi32>
}
