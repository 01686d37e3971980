// stablehlo
tfr.func @tf__recut(%parts: !tfr.tensor_list, %count: i64 {tfr.name = "count"}) -> !tfr.tensor_list {
  %zero = arith.constant 0 : i64
  %axis = "tfr.constant_tensor"(%zero) : (i64) -> !tfr.tensor
  %whole = tfr.call @tf__concat(%axis, %parts) : (!tfr.tensor, !tfr.tensor_list) -> !tfr.tensor
  %cut = tfr.call @tf__split(%axis, %whole, %count) : (!tfr.tensor, !tfr.tensor, i64) -> !tfr.tensor_list
  tfr.return %cut : !tfr.tensor_list
}

func.func @main(%a: tensor<1xf32>, %b: tensor<3xf32>) -> (tensor<2xf32>, tensor<2xf32>) {
  %0:2 = "tf.Recut"(%a, %b) {count = 2 : i64} : (tensor<1xf32>, tensor<3xf32>) -> (tensor<2xf32>, tensor<2xf32>)
  return %0#0, %0#1 : tensor<2xf32>, tensor<2xf32>
}
