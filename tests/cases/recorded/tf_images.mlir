// Written by tests/record_tensorflow.py.

func.func @case_0_ResizeBilinear() {
  %x0 = stablehlo.constant dense<"0xc92fbdbe05d1a5bd707f6b3d6983b1bd5b06bf3d524018c03bd3e13e3dc5b3bf52aa0ac002d0b03fc48ba4bf9b2f383e"> : tensor<1x3x4x1xf32>
  %x1 = stablehlo.constant dense<"0x0100000007000000"> : tensor<2xi32>
  %y:1 = "tf.ResizeBilinear"(%x0, %x1) {align_corners = true} : (tensor<1x3x4x1xf32>, tensor<2xi32>) -> (tensor<1x1x7x1xf32>)
  %z0 = stablehlo.constant dense<"0xc92fbdbe0aa466be05d1a5bd384540bc707f6b3dc00e6fbc6983b1bd"> : tensor<1x1x7x1xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<1x1x7x1xf32>
  return
}

func.func @case_1_ResizeBilinearGrad() {
  %x0 = stablehlo.constant dense<"0x97c645bff6af2dbf99a1f73e3c2c86bf2acfbe3e20eac23ea10c953f2424acbe68f6853fb93fdc3f6818cb3f2409163f"> : tensor<1x2x6x1xf32>
  %x1 = stablehlo.constant dense<"0xc92fbdbe05d1a5bd707f6b3d6983b1bd5b06bf3d524018c03bd3e13e3dc5b3bf52aa0ac002d0b03fc48ba4bf9b2f383e"> : tensor<1x3x4x1xf32>
  %y:1 = "tf.ResizeBilinearGrad"(%x0, %x1) {align_corners = true} : (tensor<1x2x6x1xf32>, tensor<1x3x4x1xf32>) -> (tensor<1x3x4x1xf32>)
  %z0 = stablehlo.constant dense<"0x16a085bfea506bbeacab04bf809e073f00000000000000000000000000000000d1d5833f16cc7a3fa76c22408a419c3f"> : tensor<1x3x4x1xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<1x3x4x1xf32>
  return
}

func.func @case_2_ResizeNearestNeighborGrad() {
  %x0 = stablehlo.constant dense<"0xc92fbdbe05d1a5bd707f6b3d6983b1bd5b06bf3d524018c03bd3e13e3dc5b3bf52aa0ac002d0b03fc48ba4bf9b2f383e"> : tensor<1x3x4x1xf32>
  %x1 = stablehlo.constant dense<"0x0200000007000000"> : tensor<2xi32>
  %y:1 = "tf.ResizeNearestNeighborGrad"(%x0, %x1) {half_pixel_centers = true} : (tensor<1x3x4x1xf32>, tensor<2xi32>) -> (tensor<1x2x7x1xf32>)
  %z0 = stablehlo.constant dense<"0xc92fbdbe0000000005d1a5bd00000000707f6b3d000000006983b1bd1fb204c00000000044617fbf00000000ea2d58bf000000004abf9cbf"> : tensor<1x2x7x1xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<1x2x7x1xf32>
  return
}

func.func @case_3_RGBToHSV() {
  %x0 = stablehlo.constant dense<"0x0000000000000000000000000000003f0000003f0000003f6666663fcdcccc3dcdcccc3ecdcc4c3e3333333f3333333f"> : tensor<1x4x3xf32>
  %y:1 = "tf.RGBToHSV"(%x0) {} : (tensor<1x4x3xf32>) -> (tensor<1x4x3xf32>)
  %z0 = stablehlo.constant dense<"0x00000000000000000000000000000000000000000000003f0000703f388e633f6666663f0000003f6edb363f3333333f"> : tensor<1x4x3xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<1x4x3xf32>
  return
}

func.func @case_4_AdjustHue() {
  %x0 = stablehlo.constant dense<"0x0000000000000000000000000000003f0000003f0000003f6666663fcdcccc3dcdcccc3ecdcc4c3e3333333f3333333f"> : tensor<1x4x3xf32>
  %x1 = stablehlo.constant dense<"0x333333bf"> : tensor<f32>
  %y:1 = "tf.AdjustHue"(%x0, %x1) {} : (tensor<1x4x3xf32>, tensor<f32>) -> (tensor<1x4x3xf32>)
  %z0 = stablehlo.constant dense<"0x0000000000000000000000000000003f0000003f0000003f265c0f3f6666663fcdcccc3d9b99193fcdcc4c3e3333333f"> : tensor<1x4x3xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<1x4x3xf32>
  return
}

func.func @case_5_AdjustSaturation() {
  %x0 = stablehlo.constant dense<"0x0000000000000000000000000000003f0000003f0000003f6666663fcdcccc3dcdcccc3ecdcc4c3e3333333f3333333f"> : tensor<1x4x3xf32>
  %x1 = stablehlo.constant dense<"0x00004040"> : tensor<f32>
  %y:1 = "tf.AdjustSaturation"(%x0, %x1) {} : (tensor<1x4x3xf32>, tensor<f32>) -> (tensor<1x4x3xf32>)
  %z0 = stablehlo.constant dense<"0x0000000000000000000000000000003f0000003f0000003f6666663f00000000ccccac3e000000003333333f3333333f"> : tensor<1x4x3xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<1x4x3xf32>
  return
}

func.func @case_6_NonMaxSuppressionV4() {
  %x0 = stablehlo.constant dense<"0x18f9e53e785d3640f9db0e40084144bfa4716c3f001a1a3ff600943de6fd1c3ef8bef93ebaf66f3f3505603e71f9ad3ea731b23f3aaca23e98860b3fb87f7d3fbe0ed13fad0f9d3f5122c13e93cd543e0b9f9cbf3989953efbc184bfb91383bfc187263f69fbcdbd71c5f13ea88020bf0ec1993f0439133e7b07983f99662c3f0b37293e8b01f5be170e013d7ff8533fb299323feb0899bf8d49833faf0a5bbe20b5503f978e32bf7c4a233f72ed4bbf1e76043e5d9798be913692bedd0b11bf"> : tensor<12x4xf32>
  %x1 = stablehlo.constant dense<"0xd7431dbe1ecddebfd668603f1831763f42b3e2becd9bb0bfbd8e25bfda96723f2122203ff1c799becdb3653f3e4f85bf"> : tensor<12xf32>
  %x2 = stablehlo.constant dense<"0x09000000"> : tensor<i32>
  %x3 = stablehlo.constant dense<"0xcdcccc3d"> : tensor<f32>
  %x4 = stablehlo.constant dense<"0x000000bf"> : tensor<f32>
  %y:2 = "tf.NonMaxSuppressionV4"(%x0, %x1, %x2, %x3, %x4) {pad_to_max_output_size = true} : (tensor<12x4xf32>, tensor<12xf32>, tensor<i32>, tensor<f32>, tensor<f32>) -> (tensor<9xi32>, tensor<i32>)
  %z0 = stablehlo.constant dense<"0x03000000070000000a000000020000000800000000000000090000000000000000000000"> : tensor<9xi32>
  check.expect_eq %y#0, %z0 : tensor<9xi32>
  %z1 = stablehlo.constant dense<"0x07000000"> : tensor<i32>
  check.expect_eq %y#1, %z1 : tensor<i32>
  return
}
