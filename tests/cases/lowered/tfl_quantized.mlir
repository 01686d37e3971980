// stablehlo
!x = tensor<1x3x3x1x!quant.uniform<i8:f32, 0.5:-3>>
!w = tensor<2x2x2x1x!quant.uniform<i8<-127:127>:f32:0, {0.01, 0.02}>>
!b = tensor<2x!quant.uniform<i32:f32:0, {0.005, 0.01}>>
!y = tensor<1x3x3x2x!quant.uniform<i8:f32, 0.1:-128>>
func.func @main(%x: !x, %w: !w, %b: !b) -> !y {
  %0 = "tfl.conv_2d"(%x, %w, %b) <{dilation_h_factor = 1 : i32, dilation_w_factor = 1 : i32, fused_activation_function = "RELU6", padding = "SAME", stride_h = 1 : i32, stride_w = 1 : i32}> : (!x, !w, !b) -> !y
  %1 = tfl.add(%0, %0) <{fused_activation_function = "NONE"}> : (!y, !y) -> !y
  return %1 : !y
}
