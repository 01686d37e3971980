func.func @main(%x: tensor<96x128xf32>, %w: tensor<128x256xf32>) -> tensor<96x256xf32> {
  %y = stablehlo.dot %x, %w : (tensor<96x128xf32>, tensor<128x256xf32>) -> tensor<96x256xf32>
  return %y : tensor<96x256xf32>
}
