// stablehlo
func.func @main(%x: tensor<5x3xf32>, %i: tensor<4xi32>) -> (tensor<2x3xf32>) {
  %c0 = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %0 = "tf.GatherV2"(%x, %i, %c0) : (tensor<5x3xf32>, tensor<4xi32>, tensor<i32>) -> tensor<4x3xf32>
  %c1 = "tf.Const"() {value = dense<2> : tensor<i32>} : () -> tensor<i32>
  %1 = "tf.UnsortedSegmentSum"(%0, %i, %c1) : (tensor<4x3xf32>, tensor<4xi32>, tensor<i32>) -> tensor<2x3xf32>
  return %1 : tensor<2x3xf32>
}
