// stablehlo
// The list takes the shape of its items from the first one that is set.
!list = tensor<!tf_type.variant<tensor<*xf32>>>
func.func @main(%x: tensor<2xf32>, %i: tensor<i32>) -> tensor<*xf32> {
  %any = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %three = "tf.Const"() {value = dense<3> : tensor<i32>} : () -> tensor<i32>
  %0 = "tf.TensorListReserve"(%any, %three) : (tensor<i32>, tensor<i32>) -> !list
  %1 = "tf.TensorListSetItem"(%0, %i, %x) : (!list, tensor<i32>, tensor<2xf32>) -> !list
  %2 = "tf.TensorListPushBack"(%1, %x) : (!list, tensor<2xf32>) -> !list
  %3 = "tf.TensorListStack"(%2, %any) : (!list, tensor<i32>) -> tensor<*xf32>
  return %3 : tensor<*xf32>
}
