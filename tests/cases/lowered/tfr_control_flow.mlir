// stablehlo
tfr.func @tf__sum_long_axes(%x: !tfr.tensor) -> !tfr.tensor {
  %zero = arith.constant 0 : index
  %one = arith.constant 1 : index
  %two = arith.constant 2 : index
  %keep = arith.constant true
  %shape = tfr.get_shape %x -> !shape.shape
  %size = shape.rank %shape : !shape.shape -> !shape.size
  %rank = shape.size_to_index %size : !shape.size
  %y = scf.for %i = %zero to %rank step %one iter_args(%rest = %x) -> !tfr.tensor {
    %extent = shape.get_extent %shape, %i : !shape.shape, index -> !shape.size
    %length = shape.size_to_index %extent : !shape.size
    %is_long = arith.cmpi "ugt", %length, %two : index
    %next = scf.if %is_long -> !tfr.tensor {
      %axis = "tfr.constant_tensor"(%i) : (index) -> !tfr.tensor
      %sum = tfr.call @tf__sum(%rest, %axis, %keep) : (!tfr.tensor, !tfr.tensor, i1) -> !tfr.tensor
      scf.yield %sum : !tfr.tensor
    } else {
      scf.yield %rest : !tfr.tensor
    }
    scf.yield %next : !tfr.tensor
  }
  tfr.return %y : !tfr.tensor
}

func.func @main(%x: tensor<3x2x4xf32>) -> tensor<*xf32> {
  %0 = "tf.SumLongAxes"(%x) : (tensor<3x2x4xf32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}
