// kernels
!input = tensor<4x64x!quant.uniform<i8:f32, 0.5:-3>>
!weights = tensor<64x4x!quant.uniform<i8<-127:127>:f32:1, {0.25, 0.125, 0.5, 0.75}>>
!output = tensor<4x4x!quant.uniform<i8:f32, 2.0:5>>
func.func @main(%x: !input, %w: !weights) -> !output {
  %y = stablehlo.dot_general %x, %w, contracting_dims = [1] x [0] : (!input, !weights) -> !output
  return %y : !output
}
