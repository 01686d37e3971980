// stablehlo
func.func @main(%x: tensor<1x1x1099511627776xf32>, %w: tensor<1x1x1xi8>, %scale: tensor<f32>, %zero: tensor<i32>) {
  %0 = "tf.UniformQuantizedConvolutionHybrid"(%x, %w, %scale, %zero)
      {padding = "SAME", dimension_numbers = "", lhs_dilation = [2000000000]}
      : (tensor<1x1x1099511627776xf32>, tensor<1x1x1xi8>, tensor<f32>, tensor<i32>) -> tensor<*xf32>
  return
}
