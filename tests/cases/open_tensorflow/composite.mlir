// 1 2 5
!f = tensor<*xf32>
tfr.func @tf__flatten_rows(%x: !tfr.tensor) -> !tfr.tensor {
  %shape = tfr.get_shape %x -> !shape.shape
  %first = arith.constant 0 : index
  %size = shape.get_extent %shape, %first : !shape.shape, index -> !shape.size
  %index = shape.size_to_index %size : !shape.size
  %rows = arith.index_cast %index : index to i64
  %two = arith.constant 2 : i64
  %rest = arith.constant -1 : i64
  %twice = arith.muli %rows, %two : i64
  %sizes = "tfr.build_list"(%twice, %rest) : (i64, i64) -> !tfr.attr
  %new = "tfr.constant_tensor"(%sizes) : (!tfr.attr) -> !tfr.tensor
  %y = tfr.call @tf__reshape(%x, %new) : (!tfr.tensor, !tfr.tensor) -> !tfr.tensor
  tfr.return %y : !tfr.tensor
}

func.func @main(%x: tensor<?x2x3xf32>) -> (!f) {
  %y = "tf.FlattenRows"(%x) : (tensor<?x2x3xf32>) -> !f
  return %y : !f
}
