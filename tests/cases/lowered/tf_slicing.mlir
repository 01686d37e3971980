// stablehlo
func.func @main(%x: tensor<4x5x6xf32>, %i: tensor<i32>) -> (tensor<2x3xf32>) {
  %c0 = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %c1 = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %0 = "tf.Pack"(%c0, %i, %c1) : (tensor<i32>, tensor<i32>, tensor<i32>) -> tensor<3xi32>
  %c2 = "tf.Const"() {value = dense<[3, 0, 0]> : tensor<3xi32>} : () -> tensor<3xi32>
  %c3 = "tf.Const"() {value = dense<[1, 1, -2]> : tensor<3xi32>} : () -> tensor<3xi32>
  %1 = "tf.StridedSlice"(%x, %0, %c2, %c3) {begin_mask = 4, end_mask = 4, shrink_axis_mask = 2} : (tensor<4x5x6xf32>, tensor<3xi32>, tensor<3xi32>, tensor<3xi32>) -> tensor<2x3xf32>
  return %1 : tensor<2x3xf32>
}
