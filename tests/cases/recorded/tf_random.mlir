// Written by tests/record_tensorflow.py.

func.func @case_0_StatelessRandomUniform() {
  %x0 = stablehlo.constant dense<"0x0300000007000000"> : tensor<2xi32>
  %x1 = stablehlo.constant dense<"0xffffffff05000000"> : tensor<2xi32>
  %y:1 = "tf.StatelessRandomUniform"(%x0, %x1) {dtype = f16} : (tensor<2xi32>, tensor<2xi32>) -> (tensor<3x7xf16>)
  %z0 = stablehlo.constant dense<"0xe4358026a438f830302f383a88353a392c36a43b6838c438e63a1a385830783aa831be39d0333c39b836"> : tensor<3x7xf16>
  check.expect_almost_eq %y#0, %z0 : tensor<3x7xf16>
  return
}

func.func @case_1_StatelessRandomNormal() {
  %x0 = stablehlo.constant dense<"0x0300000007000000"> : tensor<2xi32>
  %x1 = stablehlo.constant dense<"0xffffffff05000000"> : tensor<2xi32>
  %y:1 = "tf.StatelessRandomNormal"(%x0, %x1) {dtype = f16} : (tensor<2xi32>, tensor<2xi32>) -> (tensor<3x7xf16>)
  %z0 = stablehlo.constant dense<"0x59baa63930bcb3b7f43241b59332d936a9b61db82139cab69d3d63335d3dc7bd84327339193b28b60f39"> : tensor<3x7xf16>
  check.expect_almost_eq %y#0, %z0 : tensor<3x7xf16>
  return
}

func.func @case_2_StatelessTruncatedNormal() {
  %x0 = stablehlo.constant dense<"0x0300000007000000"> : tensor<2xi32>
  %x1 = stablehlo.constant dense<"0xffffffff05000000"> : tensor<2xi32>
  %y:1 = "tf.StatelessTruncatedNormal"(%x0, %x1) {dtype = f16} : (tensor<2xi32>, tensor<2xi32>) -> (tensor<3x7xf16>)
  %z0 = stablehlo.constant dense<"0x59baa63930bcb3b7adb5ad3ac3ad4a39ac3838bacaaeb4b824bde1bc28bc973c8cb6a83ddcb6bfb92dbc"> : tensor<3x7xf16>
  check.expect_almost_eq %y#0, %z0 : tensor<3x7xf16>
  return
}

func.func @case_3_StatelessRandomUniform() {
  %x0 = stablehlo.constant dense<"0x0300000007000000"> : tensor<2xi32>
  %x1 = stablehlo.constant dense<"0xffffffff05000000"> : tensor<2xi32>
  %y:1 = "tf.StatelessRandomUniform"(%x0, %x1) {dtype = bf16} : (tensor<2xi32>, tensor<2xi32>) -> (tensor<3x7xbf16>)
  %z0 = stablehlo.constant dense<"0x723f503e243f783e663f603e443f683eb03d243fd03e443f663fd03db03df03ed43e3e3f743f703eb83e"> : tensor<3x7xbf16>
  check.expect_almost_eq %y#0, %z0 : tensor<3x7xbf16>
  return
}

func.func @case_4_StatelessRandomNormal() {
  %x0 = stablehlo.constant dense<"0x0300000007000000"> : tensor<2xi32>
  %x1 = stablehlo.constant dense<"0xffffffff05000000"> : tensor<2xi32>
  %y:1 = "tf.StatelessRandomNormal"(%x0, %x1) {dtype = bf16} : (tensor<2xi32>, tensor<2xi32>) -> (tensor<3x7xbf16>)
  %z0 = stablehlo.constant dense<"0x4bbf353f86bff6be5e3ea8be523edb3ed5be04bf243fd9beb43f6c3eac3fb9bf503e2e3f633fc5be223f"> : tensor<3x7xbf16>
  check.expect_almost_eq %y#0, %z0 : tensor<3x7xbf16>
  return
}

func.func @case_5_StatelessTruncatedNormal() {
  %x0 = stablehlo.constant dense<"0x0300000007000000"> : tensor<2xi32>
  %x1 = stablehlo.constant dense<"0xffffffff05000000"> : tensor<2xi32>
  %y:1 = "tf.StatelessTruncatedNormal"(%x0, %x1) {dtype = bf16} : (tensor<2xi32>, tensor<2xi32>) -> (tensor<3x7xbf16>)
  %z0 = stablehlo.constant dense<"0x4bbf353f86bff6beb6be563fb8bd293f153f47bfd9bd16bfa4bf9cbf85bf933fd2beb53fdbbe38bf86bf"> : tensor<3x7xbf16>
  check.expect_almost_eq %y#0, %z0 : tensor<3x7xbf16>
  return
}

func.func @case_6_StatelessRandomUniform() {
  %x0 = stablehlo.constant dense<"0x0300000007000000"> : tensor<2xi32>
  %x1 = stablehlo.constant dense<"0xffffffff05000000"> : tensor<2xi32>
  %y:1 = "tf.StatelessRandomUniform"(%x0, %x1) {dtype = f32} : (tensor<2xi32>, tensor<2xi32>) -> (tensor<3x7xf32>)
  %z0 = stablehlo.constant dense<"0xf2aa113f34a05d3fa4d4033f3e712e3fe6e86c3f705cd03ec4ba643fd0e9913d16ab4d3fa4b71b3f68843e3f88a9af3ecc1dba3e6870653e58e4123ef00cc33e6ad9463fe05b3d3df461203f785aa13e706d1c3e"> : tensor<3x7xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<3x7xf32>
  return
}

func.func @case_7_StatelessRandomNormal() {
  %x0 = stablehlo.constant dense<"0x0300000007000000"> : tensor<2xi32>
  %x1 = stablehlo.constant dense<"0xffffffff05000000"> : tensor<2xi32>
  %y:1 = "tf.StatelessRandomNormal"(%x0, %x1) {dtype = f32} : (tensor<2xi32>, tensor<2xi32>) -> (tensor<3x7xf32>)
  %z0 = stablehlo.constant dense<"0x61194bbf63b5343f71fc85bf0f66f6becd7c5e3e8118a8be6460523ec910db3e6419d5bef4ae03bff811243f5f4bd9be57afb33fe85e6c3e7290ab3f64eab8bfbc77503e9e582e3fd81e633fb70dc5be4ad2213f"> : tensor<3x7xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<3x7xf32>
  return
}

func.func @case_8_StatelessTruncatedNormal() {
  %x0 = stablehlo.constant dense<"0x0300000007000000"> : tensor<2xi32>
  %x1 = stablehlo.constant dense<"0xffffffff05000000"> : tensor<2xi32>
  %y:1 = "tf.StatelessTruncatedNormal"(%x0, %x1) {dtype = f32} : (tensor<2xi32>, tensor<2xi32>) -> (tensor<3x7xf32>)
  %z0 = stablehlo.constant dense<"0x61194bbf63b5343f71fc85bf0f66f6beb290b5bef1ac553f346eb8bdcb30293fb373153f9efc46bf6a37d9bd527016bf887ca4bf8c1b9cbfca0a85bfdbe1923fb688d1bec1fcb43fce74dbbed4d437bf8c9785bf"> : tensor<3x7xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<3x7xf32>
  return
}

func.func @case_9_StatelessRandomUniform() {
  %x0 = stablehlo.constant dense<"0x0300000007000000"> : tensor<2xi32>
  %x1 = stablehlo.constant dense<"0xffffffff05000000"> : tensor<2xi32>
  %y:1 = "tf.StatelessRandomUniform"(%x0, %x1) {dtype = f64} : (tensor<2xi32>, tensor<2xi32>) -> (tensor<3x7xf64>)
  %z0 = stablehlo.constant dense<"0x34a0dd03f3aae13ff08973b521a5be3f705cd06eced1d93fe8f448e410ebc23f486f37352c56db3fc4d4576b6884ee3f1a5c39aae60eed3fe01986c55fe4c23ff8562fd8a965cb3f004f2bd47b7d883fc8ddc905776dcc3fd88c5f5a63f2e53f1e772d6c3e3feb3fda7a46b4cd78e43f1c98ecadf6efe93f1848fa86fd5feb3f56496f8a9ffeec3f40d4032d2acee33f426eb17a5aa3e53f00f8c9dba102473fd2758b430c73e93f"> : tensor<3x7xf64>
  check.expect_almost_eq %y#0, %z0 : tensor<3x7xf64>
  return
}

func.func @case_10_StatelessRandomNormal() {
  %x0 = stablehlo.constant dense<"0x0300000007000000"> : tensor<2xi32>
  %x1 = stablehlo.constant dense<"0xffffffff05000000"> : tensor<2xi32>
  %y:1 = "tf.StatelessRandomNormal"(%x0, %x1) {dtype = f64} : (tensor<2xi32>, tensor<2xi32>) -> (tensor<3x7xf64>)
  %z0 = stablehlo.constant dense<"0x750acb3b3dd4e73fea2164251778e93f8b8ad4fda543f13f69f8d5dfd4d2e93ff6c7670651f6d7bf9b7d865fc1fdf33fecdafb79937cd63f4b2eca42d2dcd03feb36e5c9fedec03f1b08a1f3df03fc3fe31015dae487f9bf2af4a85d19c7e5bf0cbacd9872eddbbf0a4dd3e9bd2dd7bfe851352ce359e0bf5e62a5204c85d93f09c1fb03f750d3bf07b14f4136dad4bf3dbc84c163f96f3f505f780dc64eec3fb280651837b2e03f"> : tensor<3x7xf64>
  check.expect_almost_eq %y#0, %z0 : tensor<3x7xf64>
  return
}

func.func @case_11_StatelessTruncatedNormal() {
  %x0 = stablehlo.constant dense<"0x0300000007000000"> : tensor<2xi32>
  %x1 = stablehlo.constant dense<"0xffffffff05000000"> : tensor<2xi32>
  %y:1 = "tf.StatelessTruncatedNormal"(%x0, %x1) {dtype = f64} : (tensor<2xi32>, tensor<2xi32>) -> (tensor<3x7xf64>)
  %z0 = stablehlo.constant dense<"0x750acb3b3dd4e73fea2164251778e93fbe5c4af5ef4bebbf1bbf7be8cd2cef3f20513ff09ff2eb3f8e9464f16768f4bf4165b4a42814dabf932291f5923cd2bfec9c644f5304c3bf5e647206ca26acbf6b8cb19bf34ae53ffd4e134d7085ecbf5c7ac7647d06de3fdc18e04a1dade8bf461537e02c19b7bfd1bb27c7829eaebf3deaecd7096ee4bfea78cad7580fe1bfada2faa16c82e8bff36e8fdc2b47e73f9bdcfe1b7b15e43f"> : tensor<3x7xf64>
  check.expect_almost_eq %y#0, %z0 : tensor<3x7xf64>
  return
}

func.func @case_12_StatelessRandomUniformInt() {
  %x0 = stablehlo.constant dense<"0x05000000"> : tensor<1xi32>
  %x1 = stablehlo.constant dense<"0x00000000000100000300000000000000"> : tensor<2xi64>
  %x2 = stablehlo.constant dense<"0xf7ffffffffffffff"> : tensor<i64>
  %x3 = stablehlo.constant dense<"0x0000000008000000"> : tensor<i64>
  %y:1 = "tf.StatelessRandomUniformInt"(%x0, %x1, %x2, %x3) {} : (tensor<1xi32>, tensor<2xi64>, tensor<i64>, tensor<i64>) -> (tensor<5xi64>)
  %z0 = stablehlo.constant dense<"0xdc2b48250700000025d7c5f204000000bc6fb75707000000175d0f9f06000000af1145b104000000"> : tensor<5xi64>
  check.expect_eq %y#0, %z0 : tensor<5xi64>
  return
}

func.func @case_13_StatelessMultinomial() {
  %x0 = stablehlo.constant dense<"0x000000000000803f000080ff0000003f"> : tensor<1x4xf32>
  %x1 = stablehlo.constant dense<"0x09000000"> : tensor<i32>
  %x2 = stablehlo.constant dense<"0x0100000002000000"> : tensor<2xi32>
  %y:1 = "tf.StatelessMultinomial"(%x0, %x1, %x2) {} : (tensor<1x4xf32>, tensor<i32>, tensor<2xi32>) -> (tensor<1x9xi64>)
  %z0 = stablehlo.constant dense<"0x030000000000000003000000000000000000000000000000030000000000000001000000000000000100000000000000030000000000000001000000000000000300000000000000"> : tensor<1x9xi64>
  check.expect_eq %y#0, %z0 : tensor<1x9xi64>
  return
}

func.func @case_14_StatelessTruncatedNormalV2() {
  %x0 = stablehlo.constant dense<"0x28000000"> : tensor<1xi32>
  %x1 = stablehlo.constant dense<"0x0700000000000000"> : tensor<1xui64>
  %x2 = stablehlo.constant dense<"0xfeffffffffffffff0100000000000000"> : tensor<2xui64>
  %x3 = stablehlo.constant dense<"0x03000000"> : tensor<i32>
  %y:1 = "tf.StatelessTruncatedNormalV2"(%x0, %x1, %x2, %x3) {} : (tensor<1xi32>, tensor<1xui64>, tensor<2xui64>, tensor<i32>) -> (tensor<40xf32>)
  %z0 = stablehlo.constant dense<"0x3d386bbfea343a3f6e35bbbf554e9bbf56368c3f46e724bfe38ffcbed205bd3d450e933fe4d2a43fed6ec3becdb085bf8a306e3f1734debe8e498d3e1bb5953b9670a6bf9203633f2eb9d13e691c73bdb506c63f703f843f039b7e3fedb4773f77fa7cbfa96dc63e3259a63ffb658bbffb22b83e2ce6b5be9580a73f7751383d6278333fc82501be4a901bbf468133bfa0f1cd3d4290cabc1164c83eaa64b0be"> : tensor<40xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<40xf32>
  return
}

func.func @case_15_StatelessRandomUniformFullIntV2() {
  %x0 = stablehlo.constant dense<"0x03000000"> : tensor<1xi32>
  %x1 = stablehlo.constant dense<"0x0700000000000000"> : tensor<1xui64>
  %x2 = stablehlo.constant dense<"0xfeffffffffffffff0100000000000000"> : tensor<2xui64>
  %x3 = stablehlo.constant dense<"0x01000000"> : tensor<i32>
  %y:1 = "tf.StatelessRandomUniformFullIntV2"(%x0, %x1, %x2, %x3) {dtype = i32} : (tensor<1xi32>, tensor<1xui64>, tensor<2xui64>, tensor<i32>) -> (tensor<3xi32>)
  %z0 = stablehlo.constant dense<"0xb76ac0c12ca46dc3140a15e9"> : tensor<3xi32>
  check.expect_eq %y#0, %z0 : tensor<3xi32>
  return
}

func.func @case_16_StatelessShuffle() {
  %x0 = stablehlo.constant dense<"0x00000000000000000100000000000000020000000000000003000000000000000400000000000000050000000000000006000000000000000700000000000000080000000000000009000000000000000a000000000000000b000000000000000c000000000000000d000000000000000e000000000000000f0000000000000010000000000000001100000000000000120000000000000013000000000000001400000000000000150000000000000016000000000000001700000000000000180000000000000019000000000000001a000000000000001b000000000000001c000000000000001d00000000000000"> : tensor<30xi64>
  %x1 = stablehlo.constant dense<"0x0700000000000000"> : tensor<1xui64>
  %x2 = stablehlo.constant dense<"0xfeffffffffffffff0100000000000000"> : tensor<2xui64>
  %x3 = stablehlo.constant dense<"0x01000000"> : tensor<i32>
  %y:1 = "tf.StatelessShuffle"(%x0, %x1, %x2, %x3) {} : (tensor<30xi64>, tensor<1xui64>, tensor<2xui64>, tensor<i32>) -> (tensor<30xi64>)
  %z0 = stablehlo.constant dense<"0x1d000000000000001500000000000000160000000000000017000000000000000d00000000000000060000000000000019000000000000000e0000000000000000000000000000000400000000000000100000000000000008000000000000001b00000000000000110000000000000013000000000000001800000000000000090000000000000001000000000000000b000000000000000f0000000000000003000000000000001a000000000000000c000000000000000700000000000000120000000000000002000000000000001c000000000000000a0000000000000005000000000000001400000000000000"> : tensor<30xi64>
  check.expect_eq %y#0, %z0 : tensor<30xi64>
  return
}

func.func @case_17_RandomShuffle() {
  %x0 = stablehlo.constant dense<"0x450000002c00000044000000610000002b0000003b0000005200000026000000200000002d000000"> : tensor<5x2xi32>
  %y:1 = "tf.RandomShuffle"(%x0) {seed = 1} : (tensor<5x2xi32>) -> (tensor<5x2xi32>)
  %z0 = stablehlo.constant dense<"0x2b0000003b0000004400000061000000200000002d000000450000002c0000005200000026000000"> : tensor<5x2xi32>
  check.expect_eq %y#0, %z0 : tensor<5x2xi32>
  return
}

func.func @case_18_RandomUniform() {
  %x0 = stablehlo.constant dense<"0x05000000"> : tensor<1xi32>
  %y:1 = "tf.RandomUniform"(%x0) {dtype = f32, seed = 3, seed2 = -4} : (tensor<1xi32>) -> (tensor<5xf32>)
  %z0 = stablehlo.constant dense<"0x3c504b3f9868a43e602ba13da029133e0a16273f"> : tensor<5xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<5xf32>
  return
}

func.func @case_19_RandomStandardNormal() {
  %x0 = stablehlo.constant dense<"0x05000000"> : tensor<1xi32>
  %y:1 = "tf.RandomStandardNormal"(%x0) {dtype = f32, seed = 3, seed2 = -4} : (tensor<1xi32>) -> (tensor<5xf32>)
  %z0 = stablehlo.constant dense<"0xaeba1c3fc02e96be059ee23f2abcb23f09553dbf"> : tensor<5xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<5xf32>
  return
}

func.func @case_20_TruncatedNormal() {
  %x0 = stablehlo.constant dense<"0x05000000"> : tensor<1xi32>
  %y:1 = "tf.TruncatedNormal"(%x0) {dtype = f32, seed = 3, seed2 = -4} : (tensor<1xi32>) -> (tensor<5xf32>)
  %z0 = stablehlo.constant dense<"0xaeba1c3fc02e96be059ee23f2abcb23f9fe0853f"> : tensor<5xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<5xf32>
  return
}
