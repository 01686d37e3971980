// stablehlo
tfr.func @tf__reshape_like(%x: !tfr.tensor, %like: !tfr.tensor) -> !tfr.tensor {
  %shape = tfr.call @tf__shape(%like) : (!tfr.tensor) -> !tfr.tensor
  %y = tfr.call @tf__negate_as(%x, %shape) : (!tfr.tensor, !tfr.tensor) -> !tfr.tensor
  tfr.return %y : !tfr.tensor
}

// The shape stays a constant inside the function.
tfr.func @tf__negate_as(%x: !tfr.tensor, %shape: !tfr.tensor) -> !tfr.tensor {
  %0 = tfr.call @tf__neg(%x) : (!tfr.tensor) -> !tfr.tensor
  %1 = tfr.call @tf__reshape(%0, %shape) : (!tfr.tensor, !tfr.tensor) -> !tfr.tensor
  tfr.return %1 : !tfr.tensor
}

func.func @main(%x: tensor<6xf32>, %like: tensor<2x3xf32>) -> tensor<2x3xf32> {
  %0 = "tf.ReshapeLike"(%x, %like) : (tensor<6xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
  return %0 : tensor<2x3xf32>
}
