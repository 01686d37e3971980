// stablehlo
func.func @main(%x: tensor<4xi32>) -> (tensor<?xi32>, tensor<4xi32>, tensor<?x1xi64>, tensor<4xi32>) {
  %0:2 = "tf.RaggedRange"(%x) : (tensor<4xi32>) -> (tensor<?xi32>, tensor<4xi32>)
  %1 = "tf.NonMaxSuppression"(%x) : (tensor<4xi32>) -> tensor<?x1xi64>
  %2 = "tf.EagerPyFunc"(%x) : (tensor<4xi32>) -> tensor<4xi32>
  return %0#0, %0#1, %1, %2 : tensor<?xi32>, tensor<4xi32>, tensor<?x1xi64>, tensor<4xi32>
}
