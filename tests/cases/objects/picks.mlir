func.func @main(%x: tensor<5xf32>, %copies: tensor<1xi32>) -> (tensor<?x1xi64>, tensor<5xf32>, tensor<?xf32>) {
  %places = "tf.Where"(%x) : (tensor<5xf32>) -> tensor<?x1xi64>
  %negated = "tf.Neg"(%x) : (tensor<5xf32>) -> tensor<5xf32>
  %picked = "tf.GatherNd"(%x, %places) : (tensor<5xf32>, tensor<?x1xi64>) -> tensor<?xf32>
  %tiled = "tf.Tile"(%picked, %copies) : (tensor<?xf32>, tensor<1xi32>) -> tensor<?xf32>
  return %places, %negated, %tiled : tensor<?x1xi64>, tensor<5xf32>, tensor<?xf32>
}
