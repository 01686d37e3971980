// The places of the nonzeros among three neighbours.
func.func @main(%x: tensor<5xf32>, %i: tensor<1xi32>) -> tensor<?x1xi64> {
  %one = "tf.Const"() {value = dense<1> : tensor<1xi32>} : () -> tensor<1xi32>
  %three = "tf.Const"() {value = dense<3> : tensor<1xi32>} : () -> tensor<1xi32>
  %end = "tf.AddV2"(%i, %three) : (tensor<1xi32>, tensor<1xi32>) -> tensor<1xi32>
  %part = "tf.StridedSlice"(%x, %i, %end, %one) : (tensor<5xf32>, tensor<1xi32>, tensor<1xi32>, tensor<1xi32>) -> tensor<?xf32>
  %places = "tf.Where"(%part) : (tensor<?xf32>) -> tensor<?x1xi64>
  return %places : tensor<?x1xi64>
}
