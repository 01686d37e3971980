// --cpu x86-64-v3
// sliding product
func.func @main(%a: tensor<1x6x6x8xf32>, %b: tensor<3x3x1x8xf32>) -> (tensor<1x4x4x8xf32>) {
  %y = stablehlo.convolution(%a, %b) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {} {batch_group_count = 1 : i64, feature_group_count = 8 : i64} : (tensor<1x6x6x8xf32>, tensor<3x3x1x8xf32>) -> tensor<1x4x4x8xf32>
  return %y : tensor<1x4x4x8xf32>
}
