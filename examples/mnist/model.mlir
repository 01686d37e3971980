func.func @main(
    %images: tensor<?x28x28x1xf32>,
    %first: tensor<5x5x1x16xf32>, %first_bias: tensor<16xf32>,
    %second: tensor<3x3x16x32xf32>, %second_bias: tensor<32xf32>,
    %weights: tensor<1568x10xf32>, %bias: tensor<10xf32>) -> tensor<?xi64> {
  %logits = call @logits(%images, %first, %first_bias, %second, %second_bias, %weights, %bias)
      : (tensor<?x28x28x1xf32>, tensor<5x5x1x16xf32>, tensor<16xf32>, tensor<3x3x16x32xf32>,
         tensor<32xf32>, tensor<1568x10xf32>, tensor<10xf32>) -> tensor<?x10xf32>
  %axis = "tf.Const"() {value = dense<1> : tensor<i32>} : () -> tensor<i32>
  %digits = "tf.ArgMax"(%logits, %axis) : (tensor<?x10xf32>, tensor<i32>) -> tensor<?xi64>
  return %digits : tensor<?xi64>
}

// The cross entropy of each image.
func.func @losses(
    %images: tensor<?x28x28x1xf32>, %labels: tensor<?xi64>,
    %first: tensor<5x5x1x16xf32>, %first_bias: tensor<16xf32>,
    %second: tensor<3x3x16x32xf32>, %second_bias: tensor<32xf32>,
    %weights: tensor<1568x10xf32>, %bias: tensor<10xf32>) -> tensor<?xf32> {
  %logits = call @logits(%images, %first, %first_bias, %second, %second_bias, %weights, %bias)
      : (tensor<?x28x28x1xf32>, tensor<5x5x1x16xf32>, tensor<16xf32>, tensor<3x3x16x32xf32>,
         tensor<32xf32>, tensor<1568x10xf32>, tensor<10xf32>) -> tensor<?x10xf32>
  %losses, %unused = "tf.SparseSoftmaxCrossEntropyWithLogits"(%logits, %labels)
      : (tensor<?x10xf32>, tensor<?xi64>) -> (tensor<?xf32>, tensor<?x10xf32>)
  return %losses : tensor<?xf32>
}

func.func private @logits(
    %images: tensor<?x28x28x1xf32>,
    %first: tensor<5x5x1x16xf32>, %first_bias: tensor<16xf32>,
    %second: tensor<3x3x16x32xf32>, %second_bias: tensor<32xf32>,
    %weights: tensor<1568x10xf32>, %bias: tensor<10xf32>) -> tensor<?x10xf32> {
  %0 = "tf.Convolution"(%images, %first, %first_bias)
      : (tensor<?x28x28x1xf32>, tensor<5x5x1x16xf32>, tensor<16xf32>) -> tensor<?x28x28x16xf32>
  %1 = "tf.Pooling"(%0) : (tensor<?x28x28x16xf32>) -> tensor<?x14x14x16xf32>
  %2 = "tf.Convolution"(%1, %second, %second_bias)
      : (tensor<?x14x14x16xf32>, tensor<3x3x16x32xf32>, tensor<32xf32>) -> tensor<?x14x14x32xf32>
  %3 = "tf.Pooling"(%2) {size = 2 : i64} : (tensor<?x14x14x32xf32>) -> tensor<?x7x7x32xf32>
  %logits = "tf.Dense"(%3, %weights, %bias)
      : (tensor<?x7x7x32xf32>, tensor<1568x10xf32>, tensor<10xf32>) -> tensor<?x10xf32>
  return %logits : tensor<?x10xf32>
}
