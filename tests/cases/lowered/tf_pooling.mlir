// stablehlo
func.func @main(%x: tensor<1x4x4x2xf32>) -> (tensor<1x4x4x2xf32>) {
  %0 = "tf.AvgPool"(%x) {ksize = [1, 3, 2, 1], padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<1x4x4x2xf32>) -> tensor<1x2x2x2xf32>
  %1 = "tf.MaxPool"(%x) {ksize = [1, 3, 2, 1], padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<1x4x4x2xf32>) -> tensor<1x2x2x2xf32>
  %2 = "tf.MaxPoolGrad"(%x, %1, %0) {ksize = [1, 3, 2, 1], padding = "SAME", strides = [1, 2, 2, 1]} : (tensor<1x4x4x2xf32>, tensor<1x2x2x2xf32>, tensor<1x2x2x2xf32>) -> tensor<1x4x4x2xf32>
  return %2 : tensor<1x4x4x2xf32>
}
