// stablehlo
func.func @main(%x: tensor<4xf32>, %token: !stablehlo.token) -> tensor<4xf32> {
  %0 = stablehlo.mutliply %x, %x : tensor<4xf32>
  %1 = acme.blur %0 by [3, 3] into <fancy> : tensor<4xf32>
  %2 = "stablehlo.outfeed"(%x, %token) : (tensor<4xf32>, !stablehlo.token) -> !stablehlo.token
  return %1 : tensor<4xf32>
}
