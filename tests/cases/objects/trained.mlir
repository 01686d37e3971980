func.func @main(%w: tensor<2xf32>, %x: tensor<2xf32>) -> tensor<2xf32> {
  %y = stablehlo.multiply %w, %x : tensor<2xf32>
  return %y : tensor<2xf32>
}
