// optimized
func.func @main(%x: tensor<16x32xi8>, %w: tensor<32x16xi8>, %scales: tensor<16xf32>) -> tensor<16x16xf32> {
  %zero = stablehlo.constant dense<3.0> : tensor<16x32xf32>
  %scale = stablehlo.constant dense<0.1> : tensor<16x32xf32>
  %0 = stablehlo.convert %x : (tensor<16x32xi8>) -> tensor<16x32xf32>
  %1 = stablehlo.subtract %0, %zero : tensor<16x32xf32>
  %2 = stablehlo.multiply %1, %scale : tensor<16x32xf32>
  %3 = stablehlo.convert %w : (tensor<32x16xi8>) -> tensor<32x16xf32>
  %4 = stablehlo.broadcast_in_dim %scales, dims = [1] : (tensor<16xf32>) -> tensor<32x16xf32>
  %5 = stablehlo.multiply %3, %4 : tensor<32x16xf32>
  %6 = stablehlo.dot_general %2, %5, contracting_dims = [1] x [0] : (tensor<16x32xf32>, tensor<32x16xf32>) -> tensor<16x16xf32>
  return %6 : tensor<16x16xf32>
}
