// 1x0 1x1 4x3 9x2
!f = tensor<*xf32>
!i = tensor<*xi32>
!b = tensor<*xi1>
!list = tensor<!tf_type.variant<tensor<*xf32>>>
func.func @main(%x: tensor<?x?x2xf32>) -> (!f, !f) {
  %zero = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %any = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %shape = "tf.Shape"(%x) : (tensor<?x?x2xf32>) -> !i
  %n, %b, %d = "tf.Unpack"(%shape) : (!i) -> (!i, !i, !i)
  %item = "tf.Pack"(%b, %d) : (!i, !i) -> !i
  %inputs = "tf.TensorListFromTensor"(%x, %item) : (tensor<?x?x2xf32>, !i) -> !list
  %empty = "tf.EmptyTensorList"(%item, %any) : (!i, tensor<i32>) -> !list
  %first = "tf.Sum"(%x, %zero) : (tensor<?x?x2xf32>, tensor<i32>) -> !f
  %count, %limit, %last, %same, %outputs = "tf.While"(%zero, %n, %first, %inputs, %empty) {cond = @has_more, body = @step, is_stateless = true} : (tensor<i32>, !i, !f, !list, !list) -> (!i, !i, !f, !list, !list)
  %all = "tf.TensorListStack"(%outputs, %item) : (!list, !i) -> !f
  return %last, %all : !f, !f
}

func.func private @has_more(%i: !i, %n: !i, %state: !f, %inputs: !list, %outputs: !list) -> (!b) {
  %more = "tf.Less"(%i, %n) : (!i, !i) -> !b
  return %more : !b
}

func.func private @step(%i: !i, %n: !i, %state: !f, %inputs: !list, %outputs: !list) -> (!i, !i, !f, !list, !list) {
  %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %any = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %x = "tf.TensorListGetItem"(%inputs, %i, %any) : (!list, !i, tensor<i32>) -> !f
  %sum = "tf.AddV2"(%x, %state) : (!f, !f) -> !f
  %next = "tf.Tanh"(%sum) : (!f) -> !f
  %more = "tf.TensorListPushBack"(%outputs, %next) : (!list, !f) -> !list
  %j = "tf.AddV2"(%i, %one) : (!i, tensor<i32>) -> !i
  return %j, %n, %next, %inputs, %more : !i, !i, !f, !list, !list
}
