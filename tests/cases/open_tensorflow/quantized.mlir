// 0x3x3 1x1x1 2x7x4 3x12x9
!q = tensor<*x!quant.uniform<i8:f32, 0.05:-3>>
!u = tensor<*x!quant.uniform<i8:f32, 0.02:5>>
func.func @main(%x: tensor<?x?x?x2xf32>, %w: tensor<3x3x3x2xf32>, %v: tensor<2x3xf32>) -> (!q, !u) {
  %bias = "tfl.pseudo_const"() {value = dense<[40, -7, 0]> : tensor<3xi32>} : () -> tensor<3xi32>
  %input = "tfl.quantize"(%x) : (tensor<?x?x?x2xf32>) -> !q
  %filter = "tfl.quantize"(%w) : (tensor<3x3x3x2xf32>) -> !q
  %y = "tfl.conv_2d"(%input, %filter, %bias) {padding = "SAME", stride_h = 2 : i32, stride_w = 2 : i32} : (!q, !q, tensor<3xi32>) -> !u
  %pooled = "tfl.max_pool_2d"(%y) {filter_height = 2 : i32, filter_width = 2 : i32, padding = "SAME", stride_h = 1 : i32, stride_w = 1 : i32} : (!u) -> !u
  %axes = "tfl.pseudo_const"() {value = dense<[1, 2]> : tensor<2xi32>} : () -> tensor<2xi32>
  %mean = "tfl.mean"(%pooled, %axes) {keep_dims = false} : (!u, tensor<2xi32>) -> !q
  %weights = "tfl.quantize"(%v) : (tensor<2x3xf32>) -> !q
  %scores = "tfl.fully_connected"(%mean, %weights) : (!q, !q) -> !u
  return %mean, %scores : !q, !u
}
