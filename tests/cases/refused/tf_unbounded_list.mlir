// stablehlo
!list = tensor<!tf_type.variant>
func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %any = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %empty = "tf.EmptyTensorList"(%any, %any) : (tensor<i32>, tensor<i32>) -> !list
  %0:2 = "tf.WhileRegion"(%x, %empty) ({
  ^bb0(%y: tensor<f32>, %list: !list):
    "tf.Yield"(%y) : (tensor<f32>) -> ()
  }, {
  ^bb0(%y: tensor<f32>, %list: !list):
    %square = "tf.Square"(%y) : (tensor<f32>) -> tensor<f32>
    %longer = "tf.TensorListPushBack"(%list, %y) : (!list, tensor<f32>) -> !list
    "tf.Yield"(%square, %longer) : (tensor<f32>, !list) -> ()
  }) : (tensor<f32>, !list) -> (tensor<f32>, !list)
  return %0#0 : tensor<f32>
}
