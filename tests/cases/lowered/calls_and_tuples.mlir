// stablehlo
func.func @main(%pair: tuple<tensor<2xf32>, tuple<tensor<2xf32>>>, %token: !stablehlo.token) -> (tuple<tensor<2xf32>, !stablehlo.token>) {
  %a = stablehlo.get_tuple_element %pair[0] : (tuple<tensor<2xf32>, tuple<tensor<2xf32>>>) -> tensor<2xf32>
  %rest = stablehlo.get_tuple_element %pair[1] : (tuple<tensor<2xf32>, tuple<tensor<2xf32>>>) -> tuple<tensor<2xf32>>
  %b = stablehlo.get_tuple_element %rest[0] : (tuple<tensor<2xf32>>) -> tensor<2xf32>
  %x = call @double(%a) : (tensor<2xf32>) -> tensor<2xf32>
  %y = stablehlo.composite "example.double" %b {decomposition = @double} : (tensor<2xf32>) -> tensor<2xf32>
  %sum = stablehlo.add %x, %y : tensor<2xf32>
  %after = stablehlo.after_all %token : !stablehlo.token
  %result = stablehlo.tuple %sum, %after : tuple<tensor<2xf32>, !stablehlo.token>
  return %result : tuple<tensor<2xf32>, !stablehlo.token>
}
func.func private @double(%x: tensor<2xf32>) -> tensor<2xf32> {
  %two = stablehlo.constant dense<2.0> : tensor<2xf32>
  %y = stablehlo.multiply %x, %two : tensor<2xf32>
  return %y : tensor<2xf32>
}
