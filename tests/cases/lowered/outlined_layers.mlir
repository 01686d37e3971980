// outlined
// The batch norm goes into the convolution's weights and bias. The last sum is no bias.
func.func @main(%x: tensor<1x4x4x2xf32>, %w: tensor<32x3xf32>, %b: tensor<3xf32>, %v: tensor<3x3xf32>) -> tensor<1x3xf32> {
  %k = stablehlo.constant dense<[[[[1.0, 2.0], [3.0, 4.0]]]]> : tensor<1x1x2x2xf32>
  %mean = stablehlo.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %gain = stablehlo.constant dense<[10.0, 100.0]> : tensor<2xf32>
  %0 = stablehlo.convolution(%x, %k) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x4x4x2xf32>, tensor<1x1x2x2xf32>) -> tensor<1x4x4x2xf32>
  %1 = chlo.broadcast_subtract %0, %mean : (tensor<1x4x4x2xf32>, tensor<2xf32>) -> tensor<1x4x4x2xf32>
  %2 = chlo.broadcast_multiply %1, %gain : (tensor<1x4x4x2xf32>, tensor<2xf32>) -> tensor<1x4x4x2xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %six = stablehlo.constant dense<6.0> : tensor<f32>
  %3 = stablehlo.clamp %zero, %2, %six : (tensor<f32>, tensor<1x4x4x2xf32>, tensor<f32>) -> tensor<1x4x4x2xf32>
  %4 = stablehlo.reshape %3 : (tensor<1x4x4x2xf32>) -> tensor<1x32xf32>
  %5 = stablehlo.dot %4, %w : (tensor<1x32xf32>, tensor<32x3xf32>) -> tensor<1x3xf32>
  %6 = chlo.broadcast_add %5, %b : (tensor<1x3xf32>, tensor<3xf32>) -> tensor<1x3xf32>
  %7 = stablehlo.dot %6, %v : (tensor<1x3xf32>, tensor<3x3xf32>) -> tensor<1x3xf32>
  %8 = stablehlo.add %7, %6 : tensor<1x3xf32>
  return %8 : tensor<1x3xf32>
}
