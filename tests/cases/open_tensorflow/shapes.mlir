// 0x2 1x1 3x5 2x8
!f = tensor<*xf32>
!i = tensor<*xi32>
func.func @main(%x: tensor<?x?x4xf32>) -> (!f, !f, !f, !i, !i, !i, !f) {
  %zero = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %one = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %two = "tf.Const"() {value = dense<2> : tensor<i32>} : () -> tensor<i32>
  %rest = "tf.Const"() {value = dense<-1> : tensor<i32>} : () -> tensor<i32>
  %shape = "tf.Shape"(%x) : (tensor<?x?x4xf32>) -> !i
  %b, %n, %d = "tf.Unpack"(%shape) : (!i) -> (!i, !i, !i)
  %rows = "tf.Pack"(%b, %rest) : (!i, tensor<i32>) -> !i
  %flat = "tf.Reshape"(%x, %rows) : (tensor<?x?x4xf32>, !i) -> !f
  %half = "tf.FloorDiv"(%n, %two) : (!i, tensor<i32>) -> !i
  %odd = "tf.FloorMod"(%n, %two) : (!i, tensor<i32>) -> !i
  %steps = "tf.Range"(%half, %n, %one) : (!i, !i, tensor<i32>) -> !i
  %picked = "tf.GatherV2"(%x, %steps, %one) : (tensor<?x?x4xf32>, !i, tensor<i32>) -> !f
  %counts = "tf.Pack"(%one, %two, %odd) : (tensor<i32>, tensor<i32>, !i) -> !i
  %tiled = "tf.Tile"(%x, %counts) : (tensor<?x?x4xf32>, !i) -> !f
  %size = "tf.Size"(%x) : (tensor<?x?x4xf32>) -> !i
  %plane = "tf.Pack"(%b, %d) : (!i, !i) -> !i
  %filled = "tf.Fill"(%plane, %size) : (!i, !i) -> !i
  %hot = "tf.OneHot"(%steps, %n, %one, %zero) : (!i, !i, tensor<i32>, tensor<i32>) -> !i
  %square = "tf.Pack"(%n, %n) : (!i, !i) -> !i
  %ones = "tf.Fill"(%square, %one) : (!i, tensor<i32>) -> !i
  %band = "tf.MatrixBandPart"(%ones, %rest, %zero) : (!i, tensor<i32>, tensor<i32>) -> !i
  %seed = "tf.Const"() {value = dense<[1, 2]> : tensor<2xi32>} : () -> tensor<2xi32>
  %noise = "tf.StatelessRandomNormal"(%shape, %seed) : (!i, tensor<2xi32>) -> !f
  return %flat, %picked, %tiled, %filled, %hot, %band, %noise : !f, !f, !f, !i, !i, !i, !f
}
