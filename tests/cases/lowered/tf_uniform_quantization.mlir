// stablehlo
func.func @main(%x: tensor<2x4xi8>, %w: tensor<4x3xi8>) -> (tensor<2x3xi32>) {
  %c0 = "tf.Const"() {value = dense<0.5> : tensor<f32>} : () -> tensor<f32>
  %c1 = "tf.Const"() {value = dense<3> : tensor<i32>} : () -> tensor<i32>
  %c2 = "tf.Const"() {value = dense<0.25> : tensor<f32>} : () -> tensor<f32>
  %c3 = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %c4 = "tf.Const"() {value = dense<2.0> : tensor<f32>} : () -> tensor<f32>
  %c5 = "tf.Const"() {value = dense<0> : tensor<i32>} : () -> tensor<i32>
  %0 = "tf.UniformQuantizedDot"(%x, %w, %c0, %c1, %c2, %c3, %c4, %c5) {output_quantization_min_val = -2147483648, output_quantization_max_val = 2147483647} : (tensor<2x4xi8>, tensor<4x3xi8>, tensor<f32>, tensor<i32>, tensor<f32>, tensor<i32>, tensor<f32>, tensor<i32>) -> tensor<2x3xi32>
  return %0 : tensor<2x3xi32>
}
