// stablehlo
func.func @main(%x: tensor<1x4x2xf32>) -> (tensor<6x2xf32>) {
  %c0 = "tf.Const"() {value = dense<[[0, 0], [1, 1], [0, 0]]> : tensor<3x2xi32>} : () -> tensor<3x2xi32>
  %0 = "tf.MirrorPad"(%x, %c0) {mode = "REFLECT"} : (tensor<1x4x2xf32>, tensor<3x2xi32>) -> tensor<1x6x2xf32>
  %c1 = "tf.Const"() {value = dense<[2]> : tensor<1xi32>} : () -> tensor<1xi32>
  %c2 = "tf.Const"() {value = dense<[[0, 0]]> : tensor<1x2xi32>} : () -> tensor<1x2xi32>
  %1 = "tf.SpaceToBatchND"(%0, %c1, %c2) : (tensor<1x6x2xf32>, tensor<1xi32>, tensor<1x2xi32>) -> tensor<2x3x2xf32>
  %c3 = "tf.Const"() {value = dense<[-1, 2]> : tensor<2xi32>} : () -> tensor<2xi32>
  %2 = "tf.Reshape"(%1, %c3) : (tensor<2x3x2xf32>, tensor<2xi32>) -> tensor<6x2xf32>
  return %2 : tensor<6x2xf32>
}
