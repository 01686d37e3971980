// --cpu x86-64-v3 --size x_0=0..100000
// (clipped)
func.func @main(%x: tensor<?x8xf32>) -> tensor<8xf32> {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %y = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<?x8xf32>, tensor<f32>) -> tensor<8xf32>
  return %y : tensor<8xf32>
}
