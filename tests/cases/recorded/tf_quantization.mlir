// Written by tests/record_tensorflow.py.

func.func @case_0_FakeQuantWithMinMaxVars() {
  %x0 = stablehlo.constant dense<"0xbcd51cbfb9fff23e356ec4bd7fd716bfb3c620c0d5d42b3fdebea53e1418dfbff2ae193ff9556bbc6fc38e3e2ff8713f"> : tensor<3x4xf32>
  %x1 = stablehlo.constant dense<"0x00000000"> : tensor<f32>
  %x2 = stablehlo.constant dense<"0x00000000"> : tensor<f32>
  %y:1 = "tf.FakeQuantWithMinMaxVars"(%x0, %x1, %x2) {} : (tensor<3x4xf32>, tensor<f32>, tensor<f32>) -> (tensor<3x4xf32>)
  %z0 = stablehlo.constant dense<"0x000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000"> : tensor<3x4xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<3x4xf32>
  return
}

func.func @case_1_FakeQuantWithMinMaxArgs() {
  %x0 = stablehlo.constant dense<"0xbcd51cbfb9fff23e356ec4bd7fd716bfb3c620c0d5d42b3fdebea53e1418dfbff2ae193ff9556bbc6fc38e3e2ff8713f"> : tensor<3x4xf32>
  %y:1 = "tf.FakeQuantWithMinMaxArgs"(%x0) {min = -1.300000000e+00 : f32, max = -1.000000000e-01 : f32, num_bits = 3} : (tensor<3x4xf32>) -> (tensor<3x4xf32>)
  %z0 = stablehlo.constant dense<"0xf88a2fbf00000000f88a2fbe3aa803bf999999bf0000000000000000999999bf00000000000000000000000000000000"> : tensor<3x4xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<3x4xf32>
  return
}

func.func @case_2_QuantizeAndDequantizeV2() {
  %x0 = stablehlo.constant dense<"0xbcd51cbfb9fff23e356ec4bd7fd716bfb3c620c0d5d42b3fdebea53e1418dfbff2ae193ff9556bbc6fc38e3e2ff8713f"> : tensor<3x4xf32>
  %x1 = stablehlo.constant dense<"0x00000000"> : tensor<f32>
  %x2 = stablehlo.constant dense<"0x00000000"> : tensor<f32>
  %y:1 = "tf.QuantizeAndDequantizeV2"(%x0, %x1, %x2) {signed_input = false, num_bits = 3} : (tensor<3x4xf32>, tensor<f32>, tensor<f32>) -> (tensor<3x4xf32>)
  %z0 = stablehlo.constant dense<"0xd8d52cbfad440a3fad440abead440abf8d3124c0d8d52c3fad448a3e99afe0bfad440a3f00000080ad448a3e2ff8713f"> : tensor<3x4xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<3x4xf32>
  return
}

func.func @case_3_QuantizeAndDequantizeV3() {
  %x0 = stablehlo.constant dense<"0xbcd51cbfb9fff23e356ec4bd7fd716bfb3c620c0d5d42b3fdebea53e1418dfbff2ae193ff9556bbc6fc38e3e2ff8713f"> : tensor<3x4xf32>
  %x1 = stablehlo.constant dense<"0x000000000000000000000000"> : tensor<3xf32>
  %x2 = stablehlo.constant dense<"0x000000000000000000000000"> : tensor<3xf32>
  %x3 = stablehlo.constant dense<"0x04000000"> : tensor<i32>
  %y:1 = "tf.QuantizeAndDequantizeV3"(%x0, %x1, %x2, %x3) {range_given = false, axis = 0} : (tensor<3x4xf32>, tensor<3xf32>, tensor<3xf32>, tensor<i32>) -> (tensor<3x4xf32>)
  %z0 = stablehlo.constant dense<"0xbcd51cbf9a40eb3ebcd59cbdbcd51cbfb3c620c0b3c6203fb3c6a03e0c2af1bfad440a3f00000080ad448a3e2ff8713f"> : tensor<3x4xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<3x4xf32>
  return
}

func.func @case_4_Dequantize() {
  %x0 = stablehlo.constant dense<"0xae671d866f"> : tensor<5xui8>
  %x1 = stablehlo.constant dense<"0x000080bf"> : tensor<f32>
  %x2 = stablehlo.constant dense<"0x33331340"> : tensor<f32>
  %y:1 = "tf.Dequantize"(%x0, %x1, %x2) {mode = "MIN_COMBINED"} : (tensor<5xui8>, tensor<f32>, tensor<f32>) -> (tensor<5xf32>)
  %z0 = stablehlo.constant dense<"0xd239a03f4477aa3ebaec1fbf22ef3b3f1079df3e"> : tensor<5xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<5xf32>
  return
}

func.func @case_5_Dequantize() {
  %x0 = stablehlo.constant dense<"0x508f790b73"> : tensor<5xi8>
  %x1 = stablehlo.constant dense<"0x000040c0"> : tensor<f32>
  %x2 = stablehlo.constant dense<"0x00000040"> : tensor<f32>
  %y:1 = "tf.Dequantize"(%x0, %x1, %x2) {mode = "MIN_COMBINED"} : (tensor<5xi8>, tensor<f32>, tensor<f32>) -> (tensor<5xf32>)
  %z0 = stablehlo.constant dense<"0x0c0a8a3f2d2d2dc0f4f0f03f888c8cbee4e1e13f"> : tensor<5xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<5xf32>
  return
}

func.func @case_6_Dequantize() {
  %x0 = stablehlo.constant dense<"0xb89f339751"> : tensor<5xui8>
  %x1 = stablehlo.constant dense<"0x000080bf"> : tensor<f32>
  %x2 = stablehlo.constant dense<"0x33331340"> : tensor<f32>
  %y:1 = "tf.Dequantize"(%x0, %x1, %x2) {mode = "MIN_FIRST"} : (tensor<5xui8>, tensor<f32>, tensor<f32>) -> (tensor<5xf32>)
  %z0 = stablehlo.constant dense<"0x0b3eb13fa1d4873fe045acbe5a28753f4007543d"> : tensor<5xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<5xf32>
  return
}

func.func @case_7_Dequantize() {
  %x0 = stablehlo.constant dense<"0xcbbf1c5c4d"> : tensor<5xi8>
  %x1 = stablehlo.constant dense<"0x000040c0"> : tensor<f32>
  %x2 = stablehlo.constant dense<"0x00000040"> : tensor<f32>
  %y:1 = "tf.Dequantize"(%x0, %x1, %x2) {mode = "MIN_FIRST"} : (tensor<5xi8>, tensor<f32>, tensor<f32>) -> (tensor<5xf32>)
  %z0 = stablehlo.constant dense<"0xc3c3c3bfe2e1e1bf10f1703d2928a83f8482823f"> : tensor<5xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<5xf32>
  return
}

func.func @case_8_Dequantize() {
  %x0 = stablehlo.constant dense<"0xad44fa21a1"> : tensor<5xui8>
  %x1 = stablehlo.constant dense<"0x000080bf"> : tensor<f32>
  %x2 = stablehlo.constant dense<"0x33331340"> : tensor<f32>
  %y:1 = "tf.Dequantize"(%x0, %x1, %x2) {mode = "SCALED"} : (tensor<5xui8>, tensor<f32>, tensor<f32>) -> (tensor<5xf32>)
  %z0 = stablehlo.constant dense<"0xeebac73f6a031d3f505010403265983e46e0b93f"> : tensor<5xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<5xf32>
  return
}

func.func @case_9_Dequantize() {
  %x0 = stablehlo.constant dense<"0xf8cebfdf97"> : tensor<5xi8>
  %x1 = stablehlo.constant dense<"0x000040c0"> : tensor<f32>
  %x2 = stablehlo.constant dense<"0x00000040"> : tensor<f32>
  %y:1 = "tf.Dequantize"(%x0, %x1, %x2) {mode = "SCALED"} : (tensor<5xi8>, tensor<f32>, tensor<f32>) -> (tensor<5xf32>)
  %z0 = stablehlo.constant dense<"0x000040be000096bf0000c3bf000046bf00801dc0"> : tensor<5xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<5xf32>
  return
}

func.func @case_10_Dequantize() {
  %x0 = stablehlo.constant dense<"0x3133d12a"> : tensor<2x2xi8>
  %x1 = stablehlo.constant dense<"0x000040c0000080bf"> : tensor<2xf32>
  %x2 = stablehlo.constant dense<"0x0000004000008040"> : tensor<2xf32>
  %y:1 = "tf.Dequantize"(%x0, %x1, %x2) {axis = 0} : (tensor<2x2xi8>, tensor<2xf32>, tensor<2xf32>) -> (tensor<2x2xf32>)
  %z0 = stablehlo.constant dense<"0xf8f0f03e8482023f9896163f56551540"> : tensor<2x2xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<2x2xf32>
  return
}

func.func @case_11_XlaDequantize() {
  %x0 = stablehlo.constant dense<"0x80402001100300ff"> : tensor<1x2xui32>
  %y:1 = "tf.XlaDequantize"(%x0) {mode = "MIN_COMBINED", transpose_output = false, min_range = 0.000000000e+00 : f32, max_range = 5.100000000e+02 : f32} : (tensor<1x2xui32>) -> (tensor<1x8xbf16>)
  %z0 = stablehlo.constant dense<"0x0040804200438043ff430000c0400042"> : tensor<1x8xbf16>
  check.expect_almost_eq %y#0, %z0 : tensor<1x8xbf16>
  return
}

func.func @case_12_XlaDequantize() {
  %x0 = stablehlo.constant dense<"0x80402001100300ff"> : tensor<1x2xui32>
  %y:1 = "tf.XlaDequantize"(%x0) {mode = "MIN_COMBINED", transpose_output = true, min_range = 0.000000000e+00 : f32, max_range = 5.100000000e+02 : f32} : (tensor<1x2xui32>) -> (tensor<8x1xbf16>)
  %z0 = stablehlo.constant dense<"0x0040804200438043ff430000c0400042"> : tensor<8x1xbf16>
  check.expect_almost_eq %y#0, %z0 : tensor<8x1xbf16>
  return
}

func.func @case_13_UniformQuantizedDotHybrid() {
  %x0 = stablehlo.constant dense<"0xbcd51cbfb9fff23e356ec4bd7fd716bfb3c620c0d5d42b3fdebea53e1418dfbff2ae193ff9556bbc6fc38e3e2ff8713f"> : tensor<3x4xf32>
  %x1 = stablehlo.constant dense<"0x071b262b491acb69"> : tensor<4x2xi8>
  %x2 = stablehlo.constant dense<"0x0ad7a33c8fc2f53c"> : tensor<2xf32>
  %x3 = stablehlo.constant dense<"0x03000000fbffffff"> : tensor<2xi32>
  %y:1 = "tf.UniformQuantizedDotHybrid"(%x0, %x1, %x2, %x3) {Tout = f32, rhs_quantization_axis = 1, rhs_quantization_min_val = -128, rhs_quantization_max_val = 127} : (tensor<3x4xf32>, tensor<4x2xi8>, tensor<2xf32>, tensor<2xi32>) -> (tensor<3x2xf32>)
  %z0 = stablehlo.constant dense<"0x26524f3fffe9f7bf39b62b4069ebdcc0176021bf5ea87b40"> : tensor<3x2xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<3x2xf32>
  return
}

func.func @case_14_UniformQuantizedDot() {
  %x0 = stablehlo.constant dense<"0x8e1fbca80b0a602728041b15"> : tensor<3x4xi8>
  %x1 = stablehlo.constant dense<"0x071b262b491acb69"> : tensor<4x2xi8>
  %x2 = stablehlo.constant dense<"0x0000003f"> : tensor<f32>
  %x3 = stablehlo.constant dense<"0x07000000"> : tensor<i32>
  %x4 = stablehlo.constant dense<"0x0ad7a33c8fc2f53c"> : tensor<2xf32>
  %x5 = stablehlo.constant dense<"0x03000000fbffffff"> : tensor<2xi32>
  %x6 = stablehlo.constant dense<"0xa470bd3e"> : tensor<f32>
  %x7 = stablehlo.constant dense<"0x02000000"> : tensor<i32>
  %y:1 = "tf.UniformQuantizedDot"(%x0, %x1, %x2, %x3, %x4, %x5, %x6, %x7) {Tout = i32, rhs_quantization_axis = 1, rhs_quantization_min_val = -128, rhs_quantization_max_val = 127, lhs_quantization_min_val = -128, lhs_quantization_max_val = 127, output_quantization_min_val = -2147483648, output_quantization_max_val = 2147483647} : (tensor<3x4xi8>, tensor<4x2xi8>, tensor<f32>, tensor<i32>, tensor<2xf32>, tensor<2xi32>, tensor<f32>, tensor<i32>) -> (tensor<3x2xi32>)
  %z0 = stablehlo.constant dense<"0x0e0000008efdffff7d0000000c010000130000007f000000"> : tensor<3x2xi32>
  check.expect_eq %y#0, %z0 : tensor<3x2xi32>
  return
}

func.func @case_15_UniformQuantizedConvolution() {
  %x0 = stablehlo.constant dense<"0x8826ff5ed40dd81a75cea94b"> : tensor<1x4x3xi8>
  %x1 = stablehlo.constant dense<"0x96f8ced124ddc5d6"> : tensor<2x2x2xi8>
  %x2 = stablehlo.constant dense<"0x0000003f"> : tensor<f32>
  %x3 = stablehlo.constant dense<"0x07000000"> : tensor<i32>
  %x4 = stablehlo.constant dense<"0x0ad7a33c8fc2f53c"> : tensor<2xf32>
  %x5 = stablehlo.constant dense<"0x03000000fbffffff"> : tensor<2xi32>
  %x6 = stablehlo.constant dense<"0xa470bd3e"> : tensor<f32>
  %x7 = stablehlo.constant dense<"0x02000000"> : tensor<i32>
  %y:1 = "tf.UniformQuantizedConvolution"(%x0, %x1, %x2, %x3, %x4, %x5, %x6, %x7) {Tout = i32, rhs_quantization_axis = 0, rhs_quantization_min_val = -128, rhs_quantization_max_val = 127, lhs_quantization_min_val = -128, lhs_quantization_max_val = 127, output_quantization_min_val = -2147483648, output_quantization_max_val = 2147483647, padding = "SAME", lhs_dilation = [2], feature_group_count = 2} : (tensor<1x4x3xi8>, tensor<2x2x2xi8>, tensor<f32>, tensor<i32>, tensor<2xf32>, tensor<2xi32>, tensor<f32>, tensor<i32>) -> (tensor<1x2x5xi32>)
  %z0 = stablehlo.constant dense<"0xfc0000003e000000f0fffffffcffffff110000003100000078000000ef00000016ffffff24000000"> : tensor<1x2x5xi32>
  check.expect_eq %y#0, %z0 : tensor<1x2x5xi32>
  return
}
