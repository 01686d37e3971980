// stablehlo
tfr.func @tf__requantize(%x: !tfr.tensor, %scale: f32 {tfr.name = "scale"}, %zero: i64 {tfr.name = "zero"}) -> !tfr.tensor {
  %from:2 = tfr.quant_qparam(%x) : (!tfr.tensor) -> (!tfr.tensor, !tfr.tensor)
  %raw = tfr.quant_raw_data(%x) : (!tfr.tensor) -> !tfr.tensor
  %scales = "tfr.build_list"(%from#0, %from#0) : (!tfr.tensor, !tfr.tensor) -> !tfr.tensor_list
  %factor = tfr.quant_scale_factor(%scale, %scales) : (f32, !tfr.tensor_list) -> !tfr.tensor
  %y = tfr.quant_rescale(%raw, %factor, %zero) : (!tfr.tensor, !tfr.tensor, i64) -> !tfr.tensor
  %relu6 = tfr.constant "RELU6" -> !tfr.attr
  %range:2 = tfr.quant_act_range(%relu6, %scale, %zero) : (!tfr.attr, f32, i64) -> (!tfr.tensor, !tfr.tensor)
  %z = tfr.call @tf__clip_by_value(%y, %range#0, %range#1) : (!tfr.tensor, !tfr.tensor, !tfr.tensor) -> !tfr.tensor
  tfr.return %z : !tfr.tensor
}

func.func @main(%x: tensor<2x!quant.uniform<i8:f32, 0.5>>) -> tensor<2x!quant.uniform<i8:f32, 0.125:-3>> {
  %0 = "tf.Requantize"(%x) {scale = 0.125 : f32, zero = -3 : i64} : (tensor<2x!quant.uniform<i8:f32, 0.5>>) -> tensor<2x!quant.uniform<i8:f32, 0.125:-3>>
  return %0 : tensor<2x!quant.uniform<i8:f32, 0.125:-3>>
}
