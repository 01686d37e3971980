// stablehlo
func.func @main(%x: tensor<0x!quant.uniform<i8:f32:0, {}>>, %amounts: tensor<1x2xi32>) {
  %0 = "tfl.pad"(%x, %amounts) : (tensor<0x!quant.uniform<i8:f32:0, {}>>, tensor<1x2xi32>) -> tensor<*xi8>
  return
}
