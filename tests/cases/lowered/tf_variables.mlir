// stablehlo
// The loop carries the variable that it assigns, and only captures the one that it reads.
!variable = tensor<!tf_type.resource<tensor<2xf32>>>
func.func @main(%sum: !variable, %step: !variable, %count: tensor<i32>) -> tensor<*xf32> {
  %zero = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %0 = "tf.WhileRegion"(%zero) ({
  ^bb0(%i: tensor<i32>):
    %more = "tf.Less"(%i, %count) : (tensor<i32>, tensor<i32>) -> tensor<i1>
    "tf.Yield"(%more) : (tensor<i1>) -> ()
  }, {
  ^bb0(%i: tensor<i32>):
    %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
    %next = "tf.AddV2"(%i, %one) : (tensor<i32>, tensor<i32>) -> tensor<i32>
    %change = "tf.ReadVariableOp"(%step) : (!variable) -> tensor<2xf32>
    "tf.AssignAddVariableOp"(%sum, %change) : (!variable, tensor<2xf32>) -> ()
    "tf.Yield"(%next) : (tensor<i32>) -> ()
  }) : (tensor<i32>) -> tensor<i32>
  %1 = "tf_device.cluster"() ({
    %read = "tf.ReadVariableOp"(%step) : (!variable) -> tensor<*xf32>
    tf_device.return %read : tensor<*xf32>
  }) : () -> tensor<*xf32>
  return %1 : tensor<*xf32>
}
