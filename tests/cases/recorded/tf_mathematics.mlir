// Written by tests/record_tensorflow.py.

func.func @case_0_Igamma() {
  %x0 = stablehlo.constant dense<"0x7b14ae47e17a843f000000000000f03f00000000000008400000000000404440000000000070a740"> : tensor<5x1xf64>
  %x1 = stablehlo.constant dense<"0x0000000000000000fca9f1d24d62503fcdccccccccccec3f00000000000010400000000000804440000000000084a740"> : tensor<6xf64>
  %y:1 = "tf.Igamma"(%x0, %x1) {} : (tensor<5x1xf64>, tensor<6xf64>) -> (tensor<5x6xf64>)
  %z0 = stablehlo.constant dense<"0x000000000000000032b93252c508ee3fdcfab3287ceaef3fc0001e08afffef3f000000000000f03f000000000000f03f00000000000000008bc4ca213560503ff1c8fb9f61fde23f18f63e52f569ef3f000000000000f03f000000000000f03f00000000000000005115166daae3e63dffe9225d6417b03f3d7f322d7561e83ff4ffffffffffef3f000000000000f03f000000000000000060dc1ceaae70971c8b3baaa25aca5a358f4b84ac3f4a873ad612734c9da9e13f000000000000f03f0000000000000000000000000000000000000000000000000000000000000000000000000000000040e571e14564e23f"> : tensor<5x6xf64>
  check.expect_almost_eq %y#0, %z0 : tensor<5x6xf64>
  return
}

func.func @case_1_Igammac() {
  %x0 = stablehlo.constant dense<"0x7b14ae47e17a843f000000000000f03f00000000000008400000000000404440000000000070a740"> : tensor<5x1xf64>
  %x1 = stablehlo.constant dense<"0x0000000000000000fca9f1d24d62503fcdccccccccccec3f00000000000010400000000000804440000000000084a740"> : tensor<6xf64>
  %y:1 = "tf.Igammac"(%x0, %x1) {} : (tensor<5x1xf64>, tensor<6xf64>) -> (tensor<5x6xf64>)
  %z0 = stablehlo.constant dense<"0x000000000000f03fe06cd4dcaa73af3f0024054cd783653ff8f8cf7ff83d043f92a95a4d855e7d3b0000000000000000000000000000f03f9e1a6fe5cff7ef3f1e6e08c03c05da3ff53c21b855c1923f2948b7a180d43c3c0000000000000000000000000000f03f561ce9ffffffef3fc0a25b7413fded3f0b03364b2b7ace3f91945e5ba3d8d83c0000000000000000000000000000f03f000000000000f03f000000000000f03f000000000000f03f54da1967c5acdc3f0000000000000000000000000000f03f000000000000f03f000000000000f03f000000000000f03f000000000000f03f81351c3d7437db3f"> : tensor<5x6xf64>
  check.expect_almost_eq %y#0, %z0 : tensor<5x6xf64>
  return
}

func.func @case_2_IgammaGradA() {
  %x0 = stablehlo.constant dense<"0x7b14ae47e17a843f000000000000f03f00000000000008400000000000404440000000000070a740"> : tensor<5x1xf64>
  %x1 = stablehlo.constant dense<"0x0000000000000000fca9f1d24d62503fcdccccccccccec3f00000000000010400000000000804440000000000084a740"> : tensor<6xf64>
  %y:1 = "tf.IgammaGradA"(%x0, %x1) {} : (tensor<5x1xf64>, tensor<6xf64>) -> (tensor<5x6xf64>)
  %z0 = stablehlo.constant dense<"0x00000000000000007ad6dd34e5d417c00e666b1004f7d0bf20d333457b2670bf8ac39ea749eee7bb00000000000000800000000000000000bde338430c037ebf6c712327feeddcbfdadd69111a59a4bfa33ae36cff185fbc00000000000000800000000000000000f3a153d9bd5b17be7778177be5e7b6bf86095536cfd0c6bffdec41647b7df1bc00000000000000800000000000000000b46ef2f2eb1ecf9c402028d7da9479b5ec28d08694219bba28fdb5171fdeafbf0000000000000080000000000000000000000000000000000000000000000000000000000000000000000000000000003a3ccaa9394b7dbf"> : tensor<5x6xf64>
  check.expect_almost_eq %y#0, %z0 : tensor<5x6xf64>
  return
}

func.func @case_3_RandomGammaGrad() {
  %x0 = stablehlo.constant dense<"0x7b14ae47e17a843f000000000000f03f0000000000000840"> : tensor<3x1xf64>
  %x1 = stablehlo.constant dense<"0x0000000000000000fca9f1d24d62503fcdccccccccccec3f00000000000010400000000000804440"> : tensor<5xf64>
  %y:1 = "tf.RandomGammaGrad"(%x0, %x1) {} : (tensor<3x1xf64>, tensor<5xf64>) -> (tensor<3x5xf64>)
  %z0 = stablehlo.constant dense<"0x00000000000000008b6db0524f55e43ffaca96741a344d400adff861651c5540481015242e7959400000000000000000d49f4a1bbc0a7e3fad799f62f3c9f13f2504e94add5b0140f68a3e2b294211400000000000000000ffb69d7a6e4c663f39ab8ed47f63e13f7460858ec576f33ff439efddcda60740"> : tensor<3x5xf64>
  check.expect_almost_eq %y#0, %z0 : tensor<3x5xf64>
  return
}

func.func @case_4_Betainc() {
  %x0 = stablehlo.constant dense<"0x7b14ae47e17a843f7b14ae47e17a843f7b14ae47e17a843f7b14ae47e17a843f7b14ae47e17a843f7b14ae47e17a843f000000000000f03f000000000000f03f000000000000f03f000000000000f03f000000000000f03f000000000000f03f000000000000084000000000000008400000000000000840000000000000084000000000000008400000000000000840000000000040444000000000004044400000000000404440000000000040444000000000004044400000000000404440000000000070a740000000000070a740000000000070a740000000000070a740000000000070a740000000000070a740"> : tensor<5x6xf64>
  %x1 = stablehlo.constant dense<"0x000000000000e03fd578e9263108e03f666666666666f63f00000000000012400000000000c04440000000000085a740000000000000e03fd578e9263108e03f666666666666f63f00000000000012400000000000c04440000000000085a740000000000000e03fd578e9263108e03f666666666666f63f00000000000012400000000000c04440000000000085a740000000000000e03fd578e9263108e03f666666666666f63f00000000000012400000000000c04440000000000085a740000000000000e03fd578e9263108e03f666666666666f63f00000000000012400000000000c04440000000000085a740"> : tensor<5x6xf64>
  %x2 = stablehlo.constant dense<"0x00000000000000009a9999999999c93f9a9999999999d93f343333333333e33f9a9999999999e93f000000000000f03f00000000000000009a9999999999c93f9a9999999999d93f343333333333e33f9a9999999999e93f000000000000f03f00000000000000009a9999999999c93f9a9999999999d93f343333333333e33f9a9999999999e93f000000000000f03f00000000000000009a9999999999c93f9a9999999999d93f343333333333e33f9a9999999999e93f000000000000f03f00000000000000009a9999999999c93f9a9999999999d93f343333333333e33f9a9999999999e93f000000000000f03f"> : tensor<5x6xf64>
  %y:1 = "tf.Betainc"(%x0, %x1, %x2) {} : (tensor<5x6xf64>, tensor<5x6xf64>, tensor<5x6xf64>) -> (tensor<5x6xf64>)
  %z0 = stablehlo.constant dense<"0x0000000000000000618068b66d18ef3f6f250e442ad1ef3f0f23f13a8dffef3fffffffffffffef3f000000000000f03f0000000000000000ac0040f0e513bb3fede712af2959e03ff2205b4d5d7bef3fffffffffffffef3f000000000000f03f0000000000000000fcf1c5d9874b663fcbd337935e02bb3f511d70705bc6eb3fffffffffffffef3f000000000000f03f00000000000000002d30e94c8eb2d8397ac63f22548bb63c54aef2932e8fc13e7ea8c9ffffffef3f000000000000f03f0000000000000000000000000000000000000000000000000000000000000000bca32ddf51cad810000000000000f03f"> : tensor<5x6xf64>
  check.expect_almost_eq %y#0, %z0 : tensor<5x6xf64>
  return
}

func.func @case_5_Ndtri() {
  %x0 = stablehlo.constant dense<"0x000000000000000059f3f8c21f6ea5012342920ca19cc73b3bdf4f8d976e823fba490c022b87863f000000000000e03fd7a3703d0ad7ef3f000000000000f03f0000000000000040"> : tensor<9xf64>
  %y:1 = "tf.Ndtri"(%x0) {} : (tensor<9xf64>) -> (tensor<9xf64>)
  %z0 = stablehlo.constant dense<"0x000000000000f0ff6ec26440078642c04d3ab470518622c0c4a74d32c9ec02c01094d964ac5202c000000000000000006091d6644c9b0440000000000000f07f000000000000f87f"> : tensor<9xf64>
  check.expect_almost_eq %y#0, %z0 : tensor<9xf64>
  return
}

func.func @case_6_BesselI0e() {
  %x0 = stablehlo.constant dense<"0x00000000000022c0000000000000e0bf0000000000000000000000000000004000000000000020403333333333332040"> : tensor<6xf64>
  %y:1 = "tf.BesselI0e"(%x0) {} : (tensor<6xf64>) -> (tensor<6xf64>)
  %z0 = stablehlo.constant dense<"0xd85c2e8c5a46c13f480feb0121a4e43f000000000000f03f865bfab099bed33f6a1e24fef85bc23fade385b4d33dc23f"> : tensor<6xf64>
  check.expect_almost_eq %y#0, %z0 : tensor<6xf64>
  return
}

func.func @case_7_BesselI0() {
  %x0 = stablehlo.constant dense<"0x00000000000022c0000000000000e0bf0000000000000000000000000000004000000000000020403333333333332040"> : tensor<6xf64>
  %y:1 = "tf.BesselI0"(%x0) {} : (tensor<6xf64>) -> (tensor<6xf64>)
  %z0 = stablehlo.constant dense<"0x3be39a795a16914001c892230704f13f000000000000f03f31ce0f38973c0240f904359e06b97a4013822e7c02587d40"> : tensor<6xf64>
  check.expect_almost_eq %y#0, %z0 : tensor<6xf64>
  return
}

func.func @case_8_BesselI1() {
  %x0 = stablehlo.constant dense<"0x00000000000022c0000000000000e0bf0000000000000000000000000000004000000000000020403333333333332040"> : tensor<6xf64>
  %y:1 = "tf.BesselI1"(%x0) {} : (tensor<6xf64>) -> (tensor<6xf64>)
  %z0 = stablehlo.constant dense<"0xf9fc04ada81b90c054a0de1d5781d0bf000000000000000097ac67a13f73f93f7960465ef8fd78406c32b3babf777b40"> : tensor<6xf64>
  check.expect_almost_eq %y#0, %z0 : tensor<6xf64>
  return
}

func.func @case_9_TruncateDiv() {
  %x0 = stablehlo.constant dense<"0x0000f0400000f0c0"> : tensor<2xf32>
  %x1 = stablehlo.constant dense<"0x00000040"> : tensor<f32>
  %y:1 = "tf.TruncateDiv"(%x0, %x1) {} : (tensor<2xf32>, tensor<f32>) -> (tensor<2xf32>)
  %z0 = stablehlo.constant dense<"0x00004040000040c0"> : tensor<2xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<2xf32>
  return
}

func.func @case_10_FloorMod() {
  %x0 = stablehlo.constant dense<"0xf9ffffff07000000f8ffffff08000000"> : tensor<4xi32>
  %x1 = stablehlo.constant dense<"0x04000000fcffffff"> : tensor<2x1xi32>
  %y:1 = "tf.FloorMod"(%x0, %x1) {} : (tensor<4xi32>, tensor<2x1xi32>) -> (tensor<2x4xi32>)
  %z0 = stablehlo.constant dense<"0x01000000030000000000000000000000fdffffffffffffff0000000000000000"> : tensor<2x4xi32>
  check.expect_eq %y#0, %z0 : tensor<2x4xi32>
  return
}

func.func @case_11_RightShift() {
  %x0 = stablehlo.constant dense<"0x00ffffff00010000"> : tensor<2xi32>
  %x1 = stablehlo.constant dense<"0xffffffff0400000028000000"> : tensor<3x1xi32>
  %y:1 = "tf.RightShift"(%x0, %x1) {} : (tensor<2xi32>, tensor<3x1xi32>) -> (tensor<3x2xi32>)
  %z0 = stablehlo.constant dense<"0x00ffffff00010000f0ffffff10000000ffffffff00000000"> : tensor<3x2xi32>
  check.expect_eq %y#0, %z0 : tensor<3x2xi32>
  return
}

func.func @case_12_Equal() {
  %x0 = stablehlo.constant dense<"0x0100000002000000"> : tensor<2xi32>
  %x1 = stablehlo.constant dense<"0x010000000200000003000000"> : tensor<3xi32>
  %y:1 = "tf.Equal"(%x0, %x1) {incompatible_shape_error = false} : (tensor<2xi32>, tensor<3xi32>) -> (tensor<i1>)
  %z0 = stablehlo.constant dense<"0x00"> : tensor<i1>
  check.expect_eq %y#0, %z0 : tensor<i1>
  return
}

func.func @case_13_TanhGrad() {
  %x0 = stablehlo.constant dense<"0x6cbf003ebdf2233f7f4607bedfd5d63d"> : tensor<2xcomplex<f32>>
  %x1 = stablehlo.constant dense<"0xa12109bf79e9a63ffd22b93ee673723f"> : tensor<2xcomplex<f32>>
  %y:1 = "tf.TanhGrad"(%x0, %x1) {} : (tensor<2xcomplex<f32>>, tensor<2xcomplex<f32>>) -> (tensor<2xcomplex<f32>>)
  %z0 = stablehlo.constant dense<"0x8d7209bfd7c5f33fe780aa3e7e74733f"> : tensor<2xcomplex<f32>>
  check.expect_almost_eq %y#0, %z0 : tensor<2xcomplex<f32>>
  return
}

func.func @case_14_SigmoidGrad() {
  %x0 = stablehlo.constant dense<"0xfe2734bfea8e1fbf55f9a1bf6e45293d"> : tensor<2xcomplex<f32>>
  %x1 = stablehlo.constant dense<"0x4ecd14c0037a9fbfec0a60bee0753bbf"> : tensor<2xcomplex<f32>>
  %y:1 = "tf.SigmoidGrad"(%x0, %x1) {} : (tensor<2xcomplex<f32>>, tensor<2xcomplex<f32>>) -> (tensor<2xcomplex<f32>>)
  %z0 = stablehlo.constant dense<"0x00e4743c3cf48f4001d33b3fc0390440"> : tensor<2xcomplex<f32>>
  check.expect_almost_eq %y#0, %z0 : tensor<2xcomplex<f32>>
  return
}

func.func @case_15_SqrtGrad() {
  %x0 = stablehlo.constant dense<"0x8f540bbf3dc1d23e18f2a1be1471853f"> : tensor<2xcomplex<f32>>
  %x1 = stablehlo.constant dense<"0x979e03be334a2abf46e8ae3f21f9b33e"> : tensor<2xcomplex<f32>>
  %y:1 = "tf.SqrtGrad"(%x0, %x1) {} : (tensor<2xcomplex<f32>>, tensor<2xcomplex<f32>>) -> (tensor<2xcomplex<f32>>)
  %z0 = stablehlo.constant dense<"0xcdfdbc3e73f2a93e0144acbe4ea40d3f"> : tensor<2xcomplex<f32>>
  check.expect_almost_eq %y#0, %z0 : tensor<2xcomplex<f32>>
  return
}

func.func @case_16_RsqrtGrad() {
  %x0 = stablehlo.constant dense<"0xd249673ff8553ebf8589c03d32f66bbf"> : tensor<2xcomplex<f32>>
  %x1 = stablehlo.constant dense<"0x0a5beabe2b3b81bfd57a613e1f3256be"> : tensor<2xcomplex<f32>>
  %y:1 = "tf.RsqrtGrad"(%x0, %x1) {} : (tensor<2xcomplex<f32>>, tensor<2xcomplex<f32>>) -> (tensor<2xcomplex<f32>>)
  %z0 = stablehlo.constant dense<"0x8dbf62bf80b57bbd6056d83dbad26f3d"> : tensor<2xcomplex<f32>>
  check.expect_almost_eq %y#0, %z0 : tensor<2xcomplex<f32>>
  return
}

func.func @case_17_ReciprocalGrad() {
  %x0 = stablehlo.constant dense<"0xe20b23be9acf5b3edb740a3f69f3b53e"> : tensor<2xcomplex<f32>>
  %x1 = stablehlo.constant dense<"0x506127bf9eb2483f70b904bec028bf3f"> : tensor<2xcomplex<f32>>
  %y:1 = "tf.ReciprocalGrad"(%x0, %x1) {} : (tensor<2xcomplex<f32>>, tensor<2xcomplex<f32>>) -> (tensor<2xcomplex<f32>>)
  %z0 = stablehlo.constant dense<"0xee00243d8d9f793df2720dbf689c98be"> : tensor<2xcomplex<f32>>
  check.expect_almost_eq %y#0, %z0 : tensor<2xcomplex<f32>>
  return
}

func.func @case_18_Mean() {
  %x0 = stablehlo.constant dense<"0x64657f"> : tensor<3xi8>
  %x1 = stablehlo.constant dense<"0x00000000"> : tensor<i32>
  %y:1 = "tf.Mean"(%x0, %x1) {} : (tensor<3xi8>, tensor<i32>) -> (tensor<i8>)
  %z0 = stablehlo.constant dense<"0x6d"> : tensor<i8>
  check.expect_eq %y#0, %z0 : tensor<i8>
  return
}

func.func @case_19_Sum() {
  %x0 = stablehlo.constant dense<"0x0034003400340034003400340034003400340034003400340034003400340034003400340034003400340034003400340034003400340034003400340034003400340034003400340034003400340034"> : tensor<40xf16>
  %x1 = stablehlo.constant dense<"0x00000000"> : tensor<i32>
  %y:1 = "tf.Sum"(%x0, %x1) {keep_dims = true} : (tensor<40xf16>, tensor<i32>) -> (tensor<1xf16>)
  %z0 = stablehlo.constant dense<"0x0049"> : tensor<1xf16>
  check.expect_almost_eq %y#0, %z0 : tensor<1xf16>
  return
}

func.func @case_20_ArgMax() {
  %x0 = stablehlo.constant dense<"0x0000803f0000404000004040000080ff000080ff000080ff"> : tensor<2x3xf32>
  %x1 = stablehlo.constant dense<"0xffffffff"> : tensor<i32>
  %y:1 = "tf.ArgMax"(%x0, %x1) {} : (tensor<2x3xf32>, tensor<i32>) -> (tensor<2xi64>)
  %z0 = stablehlo.constant dense<"0x01000000000000000000000000000000"> : tensor<2xi64>
  check.expect_eq %y#0, %z0 : tensor<2xi64>
  return
}

func.func @case_21_Cumsum() {
  %x0 = stablehlo.constant dense<> : tensor<0x3xf32>
  %x1 = stablehlo.constant dense<"0x00000000"> : tensor<i32>
  %y:1 = "tf.Cumsum"(%x0, %x1) {} : (tensor<0x3xf32>, tensor<i32>) -> (tensor<0x3xf32>)
  %z0 = stablehlo.constant dense<> : tensor<0x3xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<0x3xf32>
  return
}

func.func @case_22_CumulativeLogsumexp() {
  %x0 = stablehlo.constant dense<"0x000080ff000080ff0000803f0000b442"> : tensor<4xf32>
  %x1 = stablehlo.constant dense<"0x00000000"> : tensor<i32>
  %y:1 = "tf.CumulativeLogsumexp"(%x0, %x1) {exclusive = true} : (tensor<4xf32>, tensor<i32>) -> (tensor<4xf32>)
  %z0 = stablehlo.constant dense<"0x000080ff000080ff000080ff0000803f"> : tensor<4xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<4xf32>
  return
}

func.func @case_23_NthElement() {
  %x0 = stablehlo.constant dense<"0x0f29a1bf41c8c13fa545ac3f0604483fba66873e7ebaa0be6ca0ba3fbfe9fa3ff99be63f5255a83f"> : tensor<2x5xf32>
  %x1 = stablehlo.constant dense<"0x01000000"> : tensor<i32>
  %y:1 = "tf.NthElement"(%x0, %x1) {} : (tensor<2x5xf32>, tensor<i32>) -> (tensor<2xf32>)
  %z0 = stablehlo.constant dense<"0xba66873e5255a83f"> : tensor<2xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<2xf32>
  return
}

func.func @case_24_InTopK() {
  %x0 = stablehlo.constant dense<"0x0000803f00000040000000400000c07f0000803f0000000000004040000000400000803f"> : tensor<3x3xf32>
  %x1 = stablehlo.constant dense<"0x020000000100000005000000"> : tensor<3xi32>
  %y:1 = "tf.InTopK"(%x0, %x1) {k = 1} : (tensor<3x3xf32>, tensor<3xi32>) -> (tensor<3xi1>)
  %z0 = stablehlo.constant dense<"0x010000"> : tensor<3xi1>
  check.expect_eq %y#0, %z0 : tensor<3xi1>
  return
}

func.func @case_25_LowerBound() {
  %x0 = stablehlo.constant dense<"0x000000000000000001000000010000000200000004000000040000000400000005000000000000000100000002000000020000000300000004000000040000000500000005000000"> : tensor<2x9xi32>
  %x1 = stablehlo.constant dense<"0x05000000ffffffff0300000002000000060000000000000006000000ffffffff030000000300000006000000010000000600000004000000"> : tensor<2x7xi32>
  %y:1 = "tf.LowerBound"(%x0, %x1) {} : (tensor<2x9xi32>, tensor<2x7xi32>) -> (tensor<2x7xi32>)
  %z0 = stablehlo.constant dense<"0x0800000000000000050000000400000009000000000000000900000000000000040000000400000009000000010000000900000005000000"> : tensor<2x7xi32>
  check.expect_eq %y#0, %z0 : tensor<2x7xi32>
  return
}

func.func @case_26_Bucketize() {
  %x0 = stablehlo.constant dense<"0xffffffff000000000500000007000000"> : tensor<4xi32>
  %y:1 = "tf.Bucketize"(%x0) {boundaries = [0.000000000e+00 : f32, 5.000000000e+00 : f32]} : (tensor<4xi32>) -> (tensor<4xi32>)
  %z0 = stablehlo.constant dense<"0x00000000010000000200000002000000"> : tensor<4xi32>
  check.expect_eq %y#0, %z0 : tensor<4xi32>
  return
}

func.func @case_27_Range() {
  %x0 = stablehlo.constant dense<"0x00000000"> : tensor<f32>
  %x1 = stablehlo.constant dense<"0x9a99993e"> : tensor<f32>
  %x2 = stablehlo.constant dense<"0xcdcccc3d"> : tensor<f32>
  %y:1 = "tf.Range"(%x0, %x1, %x2) {} : (tensor<f32>, tensor<f32>, tensor<f32>) -> (tensor<3xf32>)
  %z0 = stablehlo.constant dense<"0x00000000cdcccc3dcdcc4c3e"> : tensor<3xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<3xf32>
  return
}

func.func @case_28_LinSpace() {
  %x0 = stablehlo.constant dense<"0x00000040"> : tensor<f32>
  %x1 = stablehlo.constant dense<"0x0000a040"> : tensor<f32>
  %x2 = stablehlo.constant dense<"0x01000000"> : tensor<i32>
  %y:1 = "tf.LinSpace"(%x0, %x1, %x2) {} : (tensor<f32>, tensor<f32>, tensor<i32>) -> (tensor<1xf32>)
  %z0 = stablehlo.constant dense<"0x00000040"> : tensor<1xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<1xf32>
  return
}

func.func @case_29_BatchMatMulV2() {
  %x0 = stablehlo.constant dense<"0x3dafca3f9701a93f6623223f4e060dc0551c553d0f062f3fd081803f282f1ebfab37e93fe203a9bfe75929bf705f6f3f"> : tensor<2x1x3x2xf32>
  %x1 = stablehlo.constant dense<"0x7eed483d332700402d0b413e021922bf0150c1beadaa8bbf068ba3bfa662213f48c7143f1ab4a53fd82d41bfac34d83f7b2493be3686c93f1b96ddbea2483cbfbdc77f3ea806843f"> : tensor<3x2x3xf32>
  %y:1 = "tf.BatchMatMulV2"(%x0, %x1) {adj_x = true, adj_y = true} : (tensor<2x1x3x2xf32>, tensor<3x2x3xf32>) -> (tensor<2x3x2x2xf32>)
  %z0 = stablehlo.constant dense<"0xc387ad3fcf36a6bf0cff86c0560540bf1bfdcbbff475d43f2a712bc03fdc90406302053f6fe773bf50a084c033fa50bfb9aa6440cf0f1abf2de01fc0209b05bed0c104bf47a798bf3b20003f4a50e33f80723740e53277bf6c9513c081678b3f"> : tensor<2x3x2x2xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<2x3x2x2xf32>
  return
}

func.func @case_30_Einsum() {
  %x0 = stablehlo.constant dense<"0xb2df243e38e515bf16adabbf0465b3bfd3af003fd55d7d3fd73c28beca8489bfb17f5f3ff3e3a3bfa18b36bf07fb1e3f"> : tensor<2x1x2x3xf32>
  %x1 = stablehlo.constant dense<"0x500210c03cd2c53e6ae614bf09cedf3d67099bbd13f74e3e"> : tensor<2x3x1xf32>
  %y:1 = "tf.Einsum"(%x0, %x1) {equation = "...ij,...jk->k...i"} : (tensor<2x1x2x3xf32>, tensor<2x3x1xf32>) -> (tensor<1x2x2x2xf32>)
  %z0 = stablehlo.constant dense<"0x6c2e443e706b3140d92d56be3091103c5c9f0dbf6ea30f405c96753e5e1a223d"> : tensor<1x2x2x2xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<1x2x2x2xf32>
  return
}

func.func @case_31_Einsum() {
  %x0 = stablehlo.constant dense<"0x41b5313f852442bfbde2b53f48e1393fddfe573f431a953f"> : tensor<2x3xf32>
  %y:1 = "tf.Einsum"(%x0) {equation = "ij->jij"} : (tensor<2x3xf32>) -> (tensor<3x2x3xf32>)
  %z0 = stablehlo.constant dense<"0x41b5313f000000000000000048e1393f000000000000000000000000852442bf0000000000000000ddfe573f000000000000000000000000bde2b53f0000000000000000431a953f"> : tensor<3x2x3xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<3x2x3xf32>
  return
}
