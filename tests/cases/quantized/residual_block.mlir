// int8: int8 int8 int8
// Channels first, with a batch norm, max pooling, a residual sum and a concatenation.
func.func @main(%x: tensor<2x3x8x8xf32>, %k1: tensor<4x3x3x3xf32>, %gain: tensor<4xf32>, %shift: tensor<4xf32>, %k2: tensor<4x4x3x3xf32>, %w: tensor<5x128xf32>) -> tensor<2x5xf32> {
  %0 = stablehlo.convolution(%x, %k1) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {pad = [[1, 1], [1, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x3x8x8xf32>, tensor<4x3x3x3xf32>) -> tensor<2x4x8x8xf32>
  %variance = stablehlo.constant dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %1 = "stablehlo.batch_norm_inference"(%0, %gain, %shift, %gain, %variance) {epsilon = 0.001 : f32, feature_index = 1 : i64} : (tensor<2x4x8x8xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>, tensor<4xf32>) -> tensor<2x4x8x8xf32>
  %lowest = stablehlo.constant dense<0xFF800000> : tensor<f32>
  %2 = "stablehlo.reduce_window"(%1, %lowest) <{window_dimensions = array<i64: 1, 1, 2, 2>, window_strides = array<i64: 1, 1, 2, 2>}> ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %larger = stablehlo.maximum %a, %b : tensor<f32>
    stablehlo.return %larger : tensor<f32>
  }) : (tensor<2x4x8x8xf32>, tensor<f32>) -> tensor<2x4x4x4xf32>
  %zeros = stablehlo.constant dense<0.0> : tensor<2x4x4x4xf32>
  %3 = stablehlo.maximum %2, %zeros : tensor<2x4x4x4xf32>
  %4 = stablehlo.convolution(%3, %k2) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {pad = [[1, 1], [1, 1]]} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<2x4x4x4xf32>, tensor<4x4x3x3xf32>) -> tensor<2x4x4x4xf32>
  %5 = stablehlo.add %4, %3 : tensor<2x4x4x4xf32>
  %6 = stablehlo.maximum %5, %zeros : tensor<2x4x4x4xf32>
  %7 = stablehlo.concatenate %6, %3, dim = 1 : (tensor<2x4x4x4xf32>, tensor<2x4x4x4xf32>) -> tensor<2x8x4x4xf32>
  %8 = stablehlo.reshape %7 : (tensor<2x8x4x4xf32>) -> tensor<2x128xf32>
  %9 = stablehlo.dot_general %8, %w, contracting_dims = [1] x [1] : (tensor<2x128xf32>, tensor<5x128xf32>) -> tensor<2x5xf32>
  return %9 : tensor<2x5xf32>
}
