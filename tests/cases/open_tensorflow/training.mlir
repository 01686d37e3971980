// 1 2 7
!f = tensor<*xf32>
!i = tensor<*xi32>
func.func @main(%x: tensor<?x3xf32>, %w: tensor<3x2xf32>, %bias: tensor<2xf32>) -> (!f, !f) {
  %product = "tf.MatMul"(%x, %w) : (tensor<?x3xf32>, tensor<3x2xf32>) -> !f
  %y = "tf.AddV2"(%product, %bias) : (!f, tensor<2xf32>) -> !f
  %shape = "tf.Shape"(%product) : (!f) -> !i
  %bias_shape = "tf.Shape"(%bias) : (tensor<2xf32>) -> !i
  %rows, %axes = "tf.BroadcastGradientArgs"(%shape, %bias_shape) : (!i, !i) -> (!i, !i)
  %summed = "tf.Sum"(%y, %axes) : (!f, !i) -> !f
  %by_bias = "tf.Reshape"(%summed, %bias_shape) : (!f, !i) -> !f
  %by_weights = "tf.MatMul"(%x, %y) {transpose_a = true} : (tensor<?x3xf32>, !f) -> !f
  return %by_bias, %by_weights : !f, !f
}
