func.func @main(
    %images: tensor<?x28x28x1xf32>,
    %filters: tensor<5x5x1x8xf32>, %filter_bias: tensor<8xf32>,
    %weights: tensor<392x10xf32>, %bias: tensor<10xf32>) -> tensor<?xi64> {
  %features = "tf.ConvBlock"(%images, %filters, %filter_bias) {pool = 4 : i64}
      : (tensor<?x28x28x1xf32>, tensor<5x5x1x8xf32>, tensor<8xf32>) -> tensor<?x7x7x8xf32>
  %logits = "tf.Dense"(%features, %weights, %bias)
      : (tensor<?x7x7x8xf32>, tensor<392x10xf32>, tensor<10xf32>) -> tensor<?x10xf32>
  %axis = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %digits = "tf.ArgMax"(%logits, %axis) : (tensor<?x10xf32>, tensor<i32>) -> tensor<?xi64>
  return %digits : tensor<?xi64>
}
