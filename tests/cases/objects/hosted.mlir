// Work for threads, a call that the runtime has, and one that it lacks.
func.func @main(%big: tensor<512x512xf32>, %x: tensor<4xf32>) -> (tensor<512x512xf32>, tensor<3xcomplex<f32>>) {
  %0 = stablehlo.dot %big, %big : (tensor<512x512xf32>, tensor<512x512xf32>) -> tensor<512x512xf32>
  %1 = stablehlo.custom_call @halve(%x) : (tensor<4xf32>) -> tensor<4xf32>
  %2 = stablehlo.fft %1, type = RFFT, length = [4] : (tensor<4xf32>) -> tensor<3xcomplex<f32>>
  return %0, %2 : tensor<512x512xf32>, tensor<3xcomplex<f32>>
}
