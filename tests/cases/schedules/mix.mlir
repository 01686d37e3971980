// --cpu x86-64-v3 --fast-math
// mix
func.func @main(%a: tensor<1x50x50x64xf32>, %b: tensor<3x3x64x64xf32>) -> (tensor<1x48x48x64xf32>) {
  %y = stablehlo.convolution(%a, %b) dim_numbers = [b, 0, 1, f]x[0, 1, i, o]->[b, 0, 1, f], window = {} {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (tensor<1x50x50x64xf32>, tensor<3x3x64x64xf32>) -> tensor<1x48x48x64xf32>
  return %y : tensor<1x48x48x64xf32>
}
