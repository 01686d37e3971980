// stablehlo
func.func @main(%x: tensor<1x8x8x4xf32>, %w: tensor<3x3x2x6xf32>) -> (tensor<1x8x8x4xf32>, tensor<3x3x2x6xf32>) {
  %0 = "tf.Conv2D"(%x, %w) {padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<1x8x8x4xf32>, tensor<3x3x2x6xf32>) -> tensor<1x4x4x6xf32>
  %c0 = "tf.Const"() {value = dense<[1, 8, 8, 4]> : tensor<4xi32>} : () -> tensor<4xi32>
  %1 = "tf.Conv2DBackpropInput"(%c0, %w, %0) {padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<4xi32>, tensor<3x3x2x6xf32>, tensor<1x4x4x6xf32>) -> tensor<1x8x8x4xf32>
  %c1 = "tf.Const"() {value = dense<[3, 3, 2, 6]> : tensor<4xi32>} : () -> tensor<4xi32>
  %2 = "tf.Conv2DBackpropFilter"(%x, %c1, %0) {padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<1x8x8x4xf32>, tensor<4xi32>, tensor<1x4x4x6xf32>) -> tensor<3x3x2x6xf32>
  return %1, %2 : tensor<1x8x8x4xf32>, tensor<3x3x2x6xf32>
}
