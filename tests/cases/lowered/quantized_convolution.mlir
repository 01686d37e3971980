// stablehlo
!input = tensor<1x4x2x!quant.uniform<i8:f32, 0.5:-3>>
!kernel = tensor<3x2x2x!quant.uniform<i8<-127:127>:f32:2, {0.25, 0.125}>>
!output = tensor<1x4x2x!quant.uniform<i8:f32, 2.0:5>>
func.func @main(%x: !input, %w: !kernel) -> !output {
  %y = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {pad = [[1, 1]]}
    {batch_group_count = 1 : i64, feature_group_count = 1 : i64} : (!input, !kernel) -> !output
  return %y : !output
}
