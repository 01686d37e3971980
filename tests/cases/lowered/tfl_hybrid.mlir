// stablehlo
!w = tensor<2x3x!quant.uniform<u8:f32, 0.5:128>>
func.func @main(tensor<1x3xf32>) -> tensor<*xf32> {
^bb0(%x: tensor<1x3xf32>):
  %none = "tfl.no_value"() {value} : () -> none
  %w = "tfl.pseudo_qconst"() {qtype = !w, value = dense<[[-1, 0, 1], [2, 3, -128]]> : tensor<2x3xi8>} : () -> !w
  %0 = "tfl.fully_connected"(%x, %w, %none) {fused_activation_function = "RELU", keep_num_dims = false, weights_format = "DEFAULT"} : (tensor<1x3xf32>, !w, none) -> tensor<1x2xf32>
  %1 = tfl.mul %0, %0 {fused_activation_function = "NONE"} : tensor<1x2xf32>
  %amounts = arith.constant dense<[[0, 0], [1, 0]]> : tensor<2x2xi32>
  %2 = "tfl.mirror_pad"(%1, %amounts) {mode = #tfl<mirror_pad_attr REFLECT>} : (tensor<1x2xf32>, tensor<2x2xi32>) -> tensor<*xf32>
  return %2 : tensor<*xf32>
}
