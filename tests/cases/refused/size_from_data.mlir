// stablehlo
func.func @main(%shape: tensor<1xi32>) -> tensor<?xi32> {
  %0 = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<1xi32>) -> tensor<?xi32>
  return %0 : tensor<?xi32>
}
