// Written by tests/record_tensorflow.py.

func.func @case_0_Lu() {
  %x0 = stablehlo.constant dense<"0x40ccb13c9f006cbf3205043f7364d3bd9542233d0d2564bf0fc34d3f7c3b313fd58c5c3f7e8d0e40901e57bd1b099a3f6f99fdbdcfc5c93e820dbb3e9278873e7a83283f8d9d9bbe9ca8273d0e0a093fadb9df3fb0a457bf5b2fe7bf0edaf7be662cb83d322d333eaedcbc3dab65973f66de793f25cd49bd7b68f0be1328b1be"> : tensor<2x4x4xf32>
  %y:2 = "tf.Lu"(%x0) {} : (tensor<2x4x4xf32>) -> (tensor<2x4x4xf32>, tensor<2x4xi32>)
  %z0 = stablehlo.constant dense<"0xd58c5c3f7e8d0e40901e57bd1b099a3f63803d3d8a867ebf4c624e3fbdfa223f412e13be10e737bf98da6f3f2818653f4160ce3c59d17b3fa2d196be4109febeadb9df3fb0a457bf5b2fe7bf0edaf7be1cf50e3fff9dd73efefe093f40ff9abdccd2c03e3961013d8d40343fa152383f0cbe523d95b6043f9b2509be5af3ab3f"> : tensor<2x4x4xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<2x4x4xf32>
  %z1 = stablehlo.constant dense<"0x0200000001000000030000000000000001000000030000000000000002000000"> : tensor<2x4xi32>
  check.expect_eq %y#1, %z1 : tensor<2x4xi32>
  return
}

func.func @case_1_MatrixInverse() {
  %x0 = stablehlo.constant dense<"0x7f6db6be428de0be8c0367be80bc0a3f9d4cc9bf60f670be880decbe4fa65d3ee089d9be96592b3fdc6941be630cd83e9c3382be4b15803ea9082c3ffa2749be712d08bf9d902e3f"> : tensor<3x3xcomplex<f32>>
  %y:1 = "tf.MatrixInverse"(%x0) {adjoint = true} : (tensor<3x3xcomplex<f32>>) -> (tensor<3x3xcomplex<f32>>)
  %z0 = stablehlo.constant dense<"0xb88d0240dfad933e30ff0ebf3ad5b43e765c86bf6001fa3ea03893bf7b56ec3fa6262ebfe0a6e8bcf48cb7bde39403bf5e7fbcbf796d0c4098e8933edd518ebfc43910bfada16ebf"> : tensor<3x3xcomplex<f32>>
  check.expect_almost_eq %y#0, %z0 : tensor<3x3xcomplex<f32>>
  return
}

func.func @case_2_MatrixSolve() {
  %x0 = stablehlo.constant dense<"0x40ccb13c9f006cbf3205043f7364d3bd9542233d0d2564bf0fc34d3f7c3b313fd58c5c3f7e8d0e40901e57bd1b099a3f6f99fdbdcfc5c93e820dbb3e9278873e7a83283f8d9d9bbe9ca8273d0e0a093fadb9df3fb0a457bf5b2fe7bf0edaf7be662cb83d322d333eaedcbc3dab65973f66de793f25cd49bd7b68f0be1328b1be"> : tensor<2x4x4xf32>
  %x1 = stablehlo.constant dense<"0x5dc3333e083e01bfb96d1abeaaeb9bbf882876bf2103f1bffc0f2ebf27f3aa3f"> : tensor<2x4x1xf32>
  %y:1 = "tf.MatrixSolve"(%x0, %x1) {} : (tensor<2x4x4xf32>, tensor<2x4x1xf32>) -> (tensor<2x4x1xf32>)
  %z0 = stablehlo.constant dense<"0x796c1c408bfc53bf3452a9bf89ddccbe5603c63fd9568640d11f743fc3a5b1bf"> : tensor<2x4x1xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<2x4x1xf32>
  return
}

func.func @case_3_MatrixDeterminant() {
  %x0 = stablehlo.constant dense<> : tensor<2x0x0xf32>
  %y:1 = "tf.MatrixDeterminant"(%x0) {} : (tensor<2x0x0xf32>) -> (tensor<2xf32>)
  %z0 = stablehlo.constant dense<"0x0000803f0000803f"> : tensor<2xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<2xf32>
  return
}

func.func @case_4_LogMatrixDeterminant() {
  %x0 = stablehlo.constant dense<"0x0d760ebf97775dbe469c493fb4be4c3ff31662bb2931a23e2b5733bfb0ad6bbfbe4cab3f03cc323e710b153fb4bd1cbf003be0bf6c8b9bbfab4c853faca590bfc59289bfd6eb923e132f36beb74ee6bc7b092b3f50fdb13b5a8699befab692bf8f398f3f07583cbe2fe2423fe8c184bf0fd7c9bf25286dbfe4e2f1befd1629bef86b903ef012b1bf1d3313bf19552b3f"> : tensor<2x3x3xcomplex<f32>>
  %y:2 = "tf.LogMatrixDeterminant"(%x0) {} : (tensor<2x3x3xcomplex<f32>>) -> (tensor<2xcomplex<f32>>, tensor<2xcomplex<f32>>)
  %z0 = stablehlo.constant dense<"0x651bcebe74576abf3cb47fbfa8e644bd"> : tensor<2xcomplex<f32>>
  check.expect_almost_eq %y#0, %z0 : tensor<2xcomplex<f32>>
  %z1 = stablehlo.constant dense<"0x7ae6963f00000000815e393f00000000"> : tensor<2xcomplex<f32>>
  check.expect_almost_eq %y#1, %z1 : tensor<2xcomplex<f32>>
  return
}

func.func @case_5_MatrixTriangularSolve() {
  %x0 = stablehlo.constant dense<"0x986341409f006cbf3205043f7364d3bd9542233dbdf606400fc34d3f7c3b313fd58c5c3f7e8d0e4086a33c401b099a3f6f99fdbdcfc5c93e820dbb3e12ef5040"> : tensor<4x4xf32>
  %x1 = stablehlo.constant dense<"0x17291f40e2eaea3eda7d85bfd4d88abe9718c7bfef56c1be53df013fece1163f261084bf9e29993e2e05943fd7a6e03f4b6733bf363c5dbf2de35e3dd4653bc0"> : tensor<2x4x2xf32>
  %y:1 = "tf.MatrixTriangularSolve"(%x0, %x1) {lower = false} : (tensor<4x4xf32>, tensor<2x4x2xf32>) -> (tensor<2x4x2xf32>)
  %z0 = stablehlo.constant dense<"0x7bdd543ffd69223e1ef7a3bead35e3bd8b5617bf5eab4ebee3201f3e1cdf383e812cd7bd9246c83e43d8223fc4a88c3f886f7abe1280953d658c883ccd9c65bf"> : tensor<2x4x2xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<2x4x2xf32>
  return
}

func.func @case_6_Qr() {
  %x0 = stablehlo.constant dense<"0xd8f107bf3bbd8abedf2eebbe5cbccabfc0717bbed3cf46bf"> : tensor<2x3xf32>
  %y:2 = "tf.Qr"(%x0) {} : (tensor<2x3xf32>) -> (tensor<2x2xf32>, tensor<2x3xf32>)
  %z0 = stablehlo.constant dense<"0xc4c1a2be9bb872bf9bb872bfc8c1a23e"> : tensor<2x2xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<2x2xf32>
  %z1 = stablehlo.constant dense<"0xbed3d53fcf4da33e3ee1613f00000000b427373ecc2b413e"> : tensor<2x3xf32>
  check.expect_almost_eq %y#1, %z1 : tensor<2x3xf32>
  return
}

func.func @case_7_Svd() {
  %x0 = stablehlo.constant dense<"0x69ea413f6466aebe2a216bbf2376423f8a8f90be332fb9bee7896ebeac72c3bf5c4c113fe037a73e1af022c03a62ac3e"> : tensor<2x3xcomplex<f32>>
  %y:3 = "tf.Svd"(%x0) {compute_uv = false} : (tensor<2x3xcomplex<f32>>) -> (tensor<2xcomplex<f32>>, tensor<*xcomplex<f32>>, tensor<*xcomplex<f32>>)
  %z0 = stablehlo.constant dense<"0x80d54f40000000000c558b3f00000000"> : tensor<2xcomplex<f32>>
  check.expect_almost_eq %y#0, %z0 : tensor<2xcomplex<f32>>
  return
}

func.func @case_8_SelfAdjointEigV2() {
  %x0 = stablehlo.constant dense<"0x967d8abeefc59abd307494bfe054ab3de39c3dbff985653fb1a4a0be740b0d40ec2260bfdc553b3f67c8f5bf0ac1b3bffbef44bf630b2ac035e77cbd6275c1bdb0ce01bf1a34923d"> : tensor<3x3xcomplex<f32>>
  %y:2 = "tf.SelfAdjointEigV2"(%x0) {} : (tensor<3x3xcomplex<f32>>) -> (tensor<3xcomplex<f32>>, tensor<*xcomplex<f32>>)
  %z0 = stablehlo.constant dense<"0xda7980c0000000000d033fbf000000005de8464000000000"> : tensor<3xcomplex<f32>>
  check.expect_almost_eq %y#0, %z0 : tensor<3xcomplex<f32>>
  return
}

func.func @case_9_TridiagonalSolve() {
  %x0 = stablehlo.constant dense<"0x44b894bfcc478b3e275644bfba2ace3e51aaa6be3780cb3e0521dfbfbb7ee0be8d2918be4c62b6bf76f0f03f20700abf98eab13f53122abf8f7d6bbe198a973f318f9b3ee5a9443ebd29883e43deaebf8e73c7be9fd974bfce264a3e76430bbf"> : tensor<2x3x4xf32>
  %x1 = stablehlo.constant dense<"0x567734bd904b9ebd1df914bd00530ebd400227bf90e986bf41132abf2b28893f2392bf3eb542163fcaa2b03f98f796bf3e8c023f079c89bfa42dabbe49eef73e"> : tensor<2x4x2xf32>
  %y:1 = "tf.TridiagonalSolve"(%x0, %x1) {} : (tensor<2x3x4xf32>, tensor<2x4x2xf32>) -> (tensor<2x4x2xf32>)
  %z0 = stablehlo.constant dense<"0x28226abd0789243f75eb5c3d8d89e8bd760c03bfa4e55940c66009406192d4c0d56207c05182534001493b3fa3a799be8604973f277044c0807a66be9c245e3f"> : tensor<2x4x2xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<2x4x2xf32>
  return
}

func.func @case_10_TridiagonalMatMul() {
  %x0 = stablehlo.constant dense<"0xdea2ce3ff63b48bf8a24c2bd"> : tensor<1x3xf32>
  %x1 = stablehlo.constant dense<"0x91ff933f08b2bebfdd66b93e"> : tensor<1x3xf32>
  %x2 = stablehlo.constant dense<"0xa2d69dbec3b661bf6426163e"> : tensor<1x3xf32>
  %x3 = stablehlo.constant dense<"0x104d183f5f7f69bf058ec23ee787313ebdf39ebf3cd6c63f"> : tensor<3x2xf32>
  %y:1 = "tf.TridiagonalMatMul"(%x0, %x1, %x2, %x3) {} : (tensor<1x3xf32>, tensor<1x3xf32>, tensor<1x3xf32>, tensor<3x2xf32>) -> (tensor<3x2xf32>)
  %z0 = stablehlo.constant dense<"0x5291a63f555446bff86ef4bd664b2bbfebb4c9beba82163f"> : tensor<3x2xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<3x2xf32>
  return
}

func.func @case_11_RFFT2D() {
  %x0 = stablehlo.constant dense<"0xee818b3f29245cbf712d16bfda51453f7fabfdbee67bebbfc541863ff5df0f3c6f19f43fee05b73e8993433ed1f73740fefd2fbe33aa73bfe0b26a3e6b60913fa82295bf108468bf2f49e63e4fa14cc0e5dc8bbf"> : tensor<3x7xf32>
  %x1 = stablehlo.constant dense<"0x0200000006000000"> : tensor<2xi32>
  %y:1 = "tf.RFFT2D"(%x0, %x1) {} : (tensor<3x7xf32>, tensor<2xi32>) -> (tensor<2x4xcomplex<f32>>)
  %z0 = stablehlo.constant dense<"0x24bc4f40000000009bcbb5bfa4bdc7be72dfbb3fb60b9dc011155040000000006ed0e2c000000000dcc4e13e671293bf7621c1406b5f43404c411f3f00000000"> : tensor<2x4xcomplex<f32>>
  check.expect_almost_eq %y#0, %z0 : tensor<2x4xcomplex<f32>>
  return
}

func.func @case_12_IRFFT() {
  %x0 = stablehlo.constant dense<"0xc09adbbf0000000041c15b3f40748abb442cb13fb19a4740876e634029c020c0e2d260c000000000"> : tensor<5xcomplex<f32>>
  %x1 = stablehlo.constant dense<"0x05000000"> : tensor<1xi32>
  %y:1 = "tf.IRFFT"(%x0, %x1) {} : (tensor<5xcomplex<f32>>, tensor<1xi32>) -> (tensor<5xf32>)
  %z0 = stablehlo.constant dense<"0x6acc0d3fd553b5bf75d53c3fc792d1bf675d3f3d"> : tensor<5xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<5xf32>
  return
}
