// stablehlo
// A list and a string pass between the ordinary ops of a function that also has those of `tfr`.
func.func @main(%x: tensor<3x2xf32>, %ok: tensor<i1>) -> tensor<2xf32> {
  %shape = "tf.Const"() {value = dense<2> : tensor<1xi32>} : () -> tensor<1xi32>
  %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %text = "tf.Const"() {value = dense<"not ok"> : tensor<!tf_type.string>} : () -> tensor<!tf_type.string>
  "tf.Assert"(%ok, %text) : (tensor<i1>, tensor<!tf_type.string>) -> ()
  %list = "tf.TensorListFromTensor"(%x, %shape) : (tensor<3x2xf32>, tensor<1xi32>) -> tensor<!tf_type.variant>
  %item = "tf.TensorListGetItem"(%list, %one, %shape) : (tensor<!tf_type.variant>, tensor<i32>, tensor<1xi32>) -> tensor<2xf32>
  %a = "tfr.cast"(%item) : (tensor<2xf32>) -> !tfr.tensor
  %b = tfr.call @tf__neg(%a) : (!tfr.tensor) -> !tfr.tensor
  %y = "tfr.cast"(%b) : (!tfr.tensor) -> tensor<2xf32>
  return %y : tensor<2xf32>
}
