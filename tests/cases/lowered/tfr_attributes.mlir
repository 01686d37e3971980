// stablehlo
tfr.func @tf__scale(%x: !tfr.tensor, %by: f32 {tfr.name = "by", tfr.default = 2.0 : f32}) -> !tfr.tensor {
  %factor = "tfr.constant_tensor"(%by) : (f32) -> !tfr.tensor
  %y = tfr.call @tf__mul(%x, %factor) : (!tfr.tensor, !tfr.tensor) -> !tfr.tensor
  tfr.return %y : !tfr.tensor
}

// The first two uses are equal, and share a function.
func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.Scale"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %1 = "tf.Scale"(%0) {by = 2.0 : f32} : (tensor<2xf32>) -> tensor<2xf32>
  %2 = "tf.Scale"(%1) {by = -0.5 : f32} : (tensor<2xf32>) -> tensor<2xf32>
  return %2 : tensor<2xf32>
}
