// stablehlo
func.func @main(%x: tensor<2x5xf16>) -> (tensor<2x1xf16>, tensor<2xi64>, tensor<2x5xf16>) {
  %c0 = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %0 = "tf.Mean"(%x, %c0) {keep_dims = true} : (tensor<2x5xf16>, tensor<i32>) -> tensor<2x1xf16>
  %c1 = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %1 = "tf.ArgMax"(%x, %c1) : (tensor<2x5xf16>, tensor<i32>) -> tensor<2xi64>
  %c2 = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %2 = "tf.Cumsum"(%x, %c2) {exclusive = true} : (tensor<2x5xf16>, tensor<i32>) -> tensor<2x5xf16>
  return %0, %1, %2 : tensor<2x1xf16>, tensor<2xi64>, tensor<2x5xf16>
}
