// stablehlo
tfr.func @tf__grow(%x: !tfr.tensor) -> !tfr.tensor {
  %one = arith.constant 1 : index
  %many = arith.constant 1000000 : index
  %first = tfr.constant [] -> !tfr.attr
  %last = scf.for %i = %one to %many step %one iter_args(%list = %first) -> !tfr.attr {
    %next = "tfr.build_list"(%list, %list) : (!tfr.attr, !tfr.attr) -> !tfr.attr
    scf.yield %next : !tfr.attr
  }
  tfr.return %x : !tfr.tensor
}

func.func @main(%x: tensor<f32>) -> tensor<f32> {
  %0 = "tf.Grow"(%x) : (tensor<f32>) -> tensor<f32>
  return %0 : tensor<f32>
}
