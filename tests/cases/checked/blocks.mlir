func.func @dequantize() {
  %q = stablehlo.constant() {value = dense<[[1, -2, 3, -8], [7, 0, -1, 2]]> : tensor<2x4xi4>} : () -> tensor<2x4x!quant.uniform<i4:f32:{0:1, 1:2}, {{0.5, 2.0:1}, {0.25:-1, 4.0}}>>
  %x = stablehlo.uniform_dequantize %q : (tensor<2x4x!quant.uniform<i4:f32:{0:1, 1:2}, {{0.5, 2.0:1}, {0.25:-1, 4.0}}>>) -> tensor<2x4xf32>
  check.expect_eq_const %x, dense<[[0.5, -1.0, 4.0, -18.0], [2.0, 0.25, -4.0, 8.0]]> : tensor<2x4xf32>
  return
}

func.func @hybrid_product() {
  %q = stablehlo.constant() {value = dense<[[1, 7], [-2, 0], [3, -1], [-8, 2]]> : tensor<4x2xi4>} : () -> tensor<4x2x!quant.uniform<i4:f32:{0:2, 1:1}, {{0.5, 0.25}, {2.0, 4.0}}>>
  %x = stablehlo.constant dense<[[1.0, 2.0, 3.0, 4.0]]> : tensor<1x4xf32>
  %y = stablehlo.dot_general %x, %q, contracting_dims = [1] x [0] : (tensor<1x4xf32>, tensor<4x2x!quant.uniform<i4:f32:{0:2, 1:1}, {{0.5, 0.25}, {2.0, 4.0}}>>) -> tensor<1x2xf32>
  check.expect_eq_const %y, dense<[[-47.5, 21.75]]> : tensor<1x2xf32>
  return
}
