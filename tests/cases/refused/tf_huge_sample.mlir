// stablehlo
func.func @main(%logits: tensor<4x4xf32>) {
  %count = "tf.Const"() {value = dense<9223372036854775807> : tensor<i64>} : () -> tensor<i64>
  %0 = "tf.Multinomial"(%logits, %count) : (tensor<4x4xf32>, tensor<i64>) -> tensor<*xi64>
  return
}
