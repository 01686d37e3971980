// 0x4x4 1x1x1 2x5x8 3x9x6
!f = tensor<*xf32>
!i = tensor<*xi32>
func.func @main(%x: tensor<?x?x?x2xf32>, %w: tensor<3x3x2x2xf32>) -> (!f, !f, !f, !f) {
  %y = "tf.Conv2D"(%x, %w) {strides = [1, 2, 2, 1], padding = "SAME"} : (tensor<?x?x?x2xf32>, tensor<3x3x2x2xf32>) -> !f
  %pooled = "tf.AvgPool"(%x) {ksize = [1, 2, 2, 1], strides = [1, 2, 2, 1], padding = "SAME"} : (tensor<?x?x?x2xf32>) -> !f
  %sum = "tf.AddV2"(%y, %pooled) : (!f, !f) -> !f
  %shape = "tf.Shape"(%x) : (tensor<?x?x?x2xf32>) -> !i
  %back = "tf.Conv2DBackpropInput"(%shape, %w, %sum) {strides = [1, 2, 2, 1], padding = "SAME"} : (!i, tensor<3x3x2x2xf32>, !f) -> !f
  %valid = "tf.DepthwiseConv2dNative"(%x, %w) {strides = [1, 1, 1, 1], padding = "VALID"} : (tensor<?x?x?x2xf32>, tensor<3x3x2x2xf32>) -> !f
  %b, %h, %v, %c = "tf.Unpack"(%shape) : (!i) -> (!i, !i, !i, !i)
  %size = "tf.Pack"(%h, %v) : (!i, !i) -> !i
  %resized = "tf.ResizeBilinear"(%sum, %size) {half_pixel_centers = true} : (!f, !i) -> !f
  %axes = "tf.Const"() {value = dense<[1, 2]> : tensor<2xi32>} : () -> tensor<2xi32>
  %mean = "tf.Mean"(%resized, %axes) : (!f, tensor<2xi32>) -> !f
  return %back, %valid, %resized, %mean : !f, !f, !f, !f
}
