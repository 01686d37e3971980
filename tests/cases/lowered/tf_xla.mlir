// stablehlo
func.func @main(%a: tensor<2x3xi8>, %b: tensor<3x4xi8>) -> (tensor<2x4xi32>) {
  %0 = "tf.XlaDotV2"(%a, %b) {dimension_numbers = "\0A\01\01\12\01\00"} : (tensor<2x3xi8>, tensor<3x4xi8>) -> tensor<2x4xi32>
  %1 = "tf.XlaSort"(%0) : (tensor<2x4xi32>) -> tensor<2x4xi32>
  return %1 : tensor<2x4xi32>
}
