// int8: int8 int8 int8 float int8 int8
// Weights with two free axes, on the left, batched, absent, and as a vector.
func.func @main(%x: tensor<6x16xf32>, %heads: tensor<2x16x4xf32>, %bias: tensor<2x4xf32>, %left: tensor<5x16xf32>, %experts: tensor<4x7x2xf32>, %vector: tensor<16xf32>)
    -> (tensor<6x2x4xf32>, tensor<5x6xf32>, tensor<2x6x7xf32>, tensor<6x6xf32>, tensor<6xf32>, tensor<5xf32>) {
  %0 = stablehlo.dot_general %x, %heads, contracting_dims = [1] x [1] : (tensor<6x16xf32>, tensor<2x16x4xf32>) -> tensor<6x2x4xf32>
  %1 = chlo.broadcast_add %0, %bias : (tensor<6x2x4xf32>, tensor<2x4xf32>) -> tensor<6x2x4xf32>
  %2 = stablehlo.dot_general %left, %x, contracting_dims = [1] x [1] : (tensor<5x16xf32>, tensor<6x16xf32>) -> tensor<5x6xf32>
  %3 = stablehlo.dot_general %1, %experts, batching_dims = [1] x [2], contracting_dims = [2] x [0] : (tensor<6x2x4xf32>, tensor<4x7x2xf32>) -> tensor<2x6x7xf32>
  %4 = stablehlo.dot_general %x, %x, contracting_dims = [1] x [1] : (tensor<6x16xf32>, tensor<6x16xf32>) -> tensor<6x6xf32>
  %5 = stablehlo.dot %x, %vector : (tensor<6x16xf32>, tensor<16xf32>) -> tensor<6xf32>
  %first = stablehlo.slice %x [0:1, 0:16] : (tensor<6x16xf32>) -> tensor<1x16xf32>
  %row = stablehlo.reshape %first : (tensor<1x16xf32>) -> tensor<16xf32>
  %6 = stablehlo.dot %left, %row : (tensor<5x16xf32>, tensor<16xf32>) -> tensor<5xf32>
  %steps = stablehlo.constant dense<[1.0, 2.0, -3.0, 4.0, 5.0]> : tensor<5xf32>
  %7 = stablehlo.divide %6, %steps : tensor<5xf32>
  %8 = stablehlo.subtract %7, %steps : tensor<5xf32>
  return %1, %2, %3, %4, %5, %8 : tensor<6x2x4xf32>, tensor<5x6xf32>, tensor<2x6x7xf32>, tensor<6x6xf32>, tensor<6xf32>, tensor<5xf32>
}
