// stablehlo
tfr.func @tf__again(%x: !tfr.tensor) -> !tfr.tensor {
  %y = tfr.call @tf__again(%x) : (!tfr.tensor) -> !tfr.tensor
  tfr.return %y : !tfr.tensor
}

func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %0 = "tf.Again"(%x) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}
