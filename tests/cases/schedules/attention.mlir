// --cpu x86-64-v3
// attention
func.func @main(%q: tensor<8x4xf32>, %k: tensor<48x4xf32>, %v: tensor<48x8xf32>) -> tensor<8x8xf32> {
  %scores = stablehlo.dot_general %q, %k, contracting_dims = [1] x [1] : (tensor<8x4xf32>, tensor<48x4xf32>) -> tensor<8x48xf32>
  %weights = "tf.Softmax"(%scores) : (tensor<8x48xf32>) -> tensor<8x48xf32>
  %y = stablehlo.dot %weights, %v : (tensor<8x48xf32>, tensor<48x8xf32>) -> tensor<8x8xf32>
  return %y : tensor<8x8xf32>
}
