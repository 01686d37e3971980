// 1x0 1x1 2x2 3x7 2x12
!f = tensor<*xf32>
!i = tensor<*xi32>
func.func @main(%x: tensor<?x?xf32>) -> (!f, !f, !f, !f, !f, !f, !f, !i) {
  %zero = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %begin = "tf.Const"() {value = dense<[-1, 1]> : tensor<2xi32>} : () -> tensor<2xi32>
  %end = "tf.Const"() {value = dense<[0, -1]> : tensor<2xi32>} : () -> tensor<2xi32>
  %ahead = "tf.Const"() {value = dense<[1, 3]> : tensor<2xi32>} : () -> tensor<2xi32>
  %back = "tf.Const"() {value = dense<[-1, -2]> : tensor<2xi32>} : () -> tensor<2xi32>
  %inner = "tf.StridedSlice"(%x, %begin, %end, %ahead) {shrink_axis_mask = 1 : i64} : (tensor<?x?xf32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> !f
  %reversed = "tf.StridedSlice"(%x, %begin, %end, %back) {begin_mask = 3 : i64, end_mask = 3 : i64} : (tensor<?x?xf32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> !f
  %shape = "tf.Shape"(%x) : (tensor<?x?xf32>) -> !i
  %spread = "tf.StridedSliceGrad"(%shape, %begin, %end, %ahead, %inner) {shrink_axis_mask = 1 : i64} : (!i, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, !f) -> !f
  %sizes = "tf.Const"() {value = dense<[1, -1]> : tensor<2xi32>} : () -> tensor<2xi32>
  %head, %tail = "tf.SplitV"(%x, %sizes, %zero) : (tensor<?x?xf32>, tensor<2xi32>, tensor<i32>) -> (!f, !f)
  %joined = "tf.ConcatV2"(%tail, %head, %zero) : (!f, !f, tensor<i32>) -> !f
  %margins = "tf.Const"() {value = dense<[[0, 1], [2, 0]]> : tensor<2x2xi32>} : () -> tensor<2x2xi32>
  %padded = "tf.Pad"(%x, %margins) : (tensor<?x?xf32>, tensor<2x2xi32>) -> !f
  %totals = "tf.Cumsum"(%x, %one) {exclusive = true, reverse = true} : (tensor<?x?xf32>, tensor<i32>) -> !f
  %b, %n = "tf.Unpack"(%shape) : (!i) -> (!i, !i)
  %sorted, %order = "tf.TopKV2"(%x, %n) : (tensor<?x?xf32>, !i) -> (!f, !i)
  return %inner, %reversed, %spread, %joined, %padded, %totals, %sorted, %order : !f, !f, !f, !f, !f, !f, !f, !i
}
