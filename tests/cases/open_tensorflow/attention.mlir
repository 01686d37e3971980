// 0x3 1x1 2x5 3x17
!f = tensor<*xf32>
!i = tensor<*xi32>
func.func @main(%x: tensor<?x?x4xf32>) -> (!f, !f) {
  %scores = "tf.BatchMatMulV2"(%x, %x) {adj_y = true} : (tensor<?x?x4xf32>, tensor<?x?x4xf32>) -> !f
  %weights = "tf.Softmax"(%scores) : (!f) -> !f
  %mixed = "tf.Einsum"(%weights, %x) {equation = "bqk,bkd->bqd"} : (!f, tensor<?x?x4xf32>) -> !f
  %last = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %best = "tf.ArgMax"(%scores, %last) : (!f, tensor<i32>) -> !i
  %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %picked = "tf.GatherV2"(%x, %best, %one) {batch_dims = 1 : i64} : (tensor<?x?x4xf32>, !i, tensor<i32>) -> !f
  return %mixed, %picked : !f, !f
}
