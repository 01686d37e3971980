// stablehlo
func.func @main(%x: tensor<1x2x3x1xf32>) -> (tensor<1x4x5x1xf32>) {
  %c0 = "tf.Const"() {value = dense<[4, 5]> : tensor<2xi32>} : () -> tensor<2xi32>
  %0 = "tf.ResizeNearestNeighbor"(%x, %c0) {half_pixel_centers = true} : (tensor<1x2x3x1xf32>, tensor<2xi32>) -> tensor<1x4x5x1xf32>
  return %0 : tensor<1x4x5x1xf32>
}
