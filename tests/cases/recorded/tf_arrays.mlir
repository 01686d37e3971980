// Written by tests/record_tensorflow.py.

func.func @case_0_StridedSlice() {
  %x0 = stablehlo.constant dense<"0x560000005f0000000d000000370000004b000000190000001a00000017000000140000005700000015000000160000000c0000000c0000004d0000001c0000004f0000003a00000054000000360000004b000000500000000600000037000000"> : tensor<2x3x4xi32>
  %x1 = stablehlo.constant dense<"0x000000000000000000000000"> : tensor<3xi32>
  %x2 = stablehlo.constant dense<"0x0000000000000000f7ffffff"> : tensor<3xi32>
  %x3 = stablehlo.constant dense<"0x0100000001000000fdffffff"> : tensor<3xi32>
  %y:1 = "tf.StridedSlice"(%x0, %x1, %x2, %x3) {ellipsis_mask = 2, new_axis_mask = 1, begin_mask = 4} : (tensor<2x3x4xi32>, tensor<3xi32>, tensor<3xi32>, tensor<3xi32>) -> (tensor<1x2x3x2xi32>)
  %z0 = stablehlo.constant dense<"0x3700000056000000170000004b00000016000000140000001c0000000c000000360000004f000000370000004b000000"> : tensor<1x2x3x2xi32>
  check.expect_eq %y#0, %z0 : tensor<1x2x3x2xi32>
  return
}

func.func @case_1_StridedSlice() {
  %x0 = stablehlo.constant dense<"0x560000005f0000000d000000370000004b000000190000001a00000017000000140000005700000015000000160000000c0000000c0000004d0000001c0000004f0000003a00000054000000360000004b000000500000000600000037000000"> : tensor<2x3x4xi32>
  %x1 = stablehlo.constant dense<"0xffffffff09000000"> : tensor<2xi32>
  %x2 = stablehlo.constant dense<"0x00000000f7ffffff"> : tensor<2xi32>
  %x3 = stablehlo.constant dense<"0x01000000feffffff"> : tensor<2xi32>
  %y:1 = "tf.StridedSlice"(%x0, %x1, %x2, %x3) {shrink_axis_mask = 1} : (tensor<2x3x4xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> (tensor<2x4xi32>)
  %z0 = stablehlo.constant dense<"0x4b0000005000000006000000370000000c0000000c0000004d0000001c000000"> : tensor<2x4xi32>
  check.expect_eq %y#0, %z0 : tensor<2x4xi32>
  return
}

func.func @case_2_StridedSliceGrad() {
  %x0 = stablehlo.constant dense<"0x0200000005000000"> : tensor<2xi32>
  %x1 = stablehlo.constant dense<"0x0100000004000000"> : tensor<2xi32>
  %x2 = stablehlo.constant dense<"0x0200000000000000"> : tensor<2xi32>
  %x3 = stablehlo.constant dense<"0x01000000fdffffff"> : tensor<2xi32>
  %x4 = stablehlo.constant dense<"0x0500000006000000"> : tensor<1x2xi32>
  %y:1 = "tf.StridedSliceGrad"(%x0, %x1, %x2, %x3, %x4) {} : (tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<1x2xi32>) -> (tensor<2x5xi32>)
  %z0 = stablehlo.constant dense<"0x00000000000000000000000000000000000000000000000006000000000000000000000005000000"> : tensor<2x5xi32>
  check.expect_eq %y#0, %z0 : tensor<2x5xi32>
  return
}

func.func @case_3_TensorStridedSliceUpdate() {
  %x0 = stablehlo.constant dense<"0x560000005f0000000d000000370000004b000000190000001a00000017000000140000005700000015000000160000000c0000000c0000004d0000001c0000004f0000003a00000054000000360000004b000000500000000600000037000000"> : tensor<2x3x4xi32>
  %x1 = stablehlo.constant dense<"0x0000000002000000"> : tensor<2xi32>
  %x2 = stablehlo.constant dense<"0x02000000f7ffffff"> : tensor<2xi32>
  %x3 = stablehlo.constant dense<"0x01000000feffffff"> : tensor<2xi32>
  %x4 = stablehlo.constant dense<"0x04000000020000000400000003000000040000000700000007000000050000000600000008000000050000000300000000000000040000000200000005000000"> : tensor<2x2x4xi32>
  %y:1 = "tf.TensorStridedSliceUpdate"(%x0, %x1, %x2, %x3, %x4) {} : (tensor<2x3x4xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>, tensor<2x2x4xi32>) -> (tensor<2x3x4xi32>)
  %z0 = stablehlo.constant dense<"0x040000000700000007000000050000004b000000190000001a0000001700000004000000020000000400000003000000000000000400000002000000050000004f0000003a000000540000003600000006000000080000000500000003000000"> : tensor<2x3x4xi32>
  check.expect_eq %y#0, %z0 : tensor<2x3x4xi32>
  return
}

func.func @case_4_Reshape() {
  %x0 = stablehlo.constant dense<> : tensor<0x6xf32>
  %x1 = stablehlo.constant dense<"0xffffffff02000000"> : tensor<2xi32>
  %y:1 = "tf.Reshape"(%x0, %x1) {} : (tensor<0x6xf32>, tensor<2xi32>) -> (tensor<0x2xf32>)
  %z0 = stablehlo.constant dense<> : tensor<0x2xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<0x2xf32>
  return
}

func.func @case_5_Tile() {
  %x0 = stablehlo.constant dense<"0x560000005f0000000d000000370000004b000000190000001a0000001700000014000000570000001500000016000000"> : tensor<3x4xi32>
  %x1 = stablehlo.constant dense<"0x0200000000000000"> : tensor<2xi32>
  %y:1 = "tf.Tile"(%x0, %x1) {} : (tensor<3x4xi32>, tensor<2xi32>) -> (tensor<6x0xi32>)
  %z0 = stablehlo.constant dense<> : tensor<6x0xi32>
  check.expect_eq %y#0, %z0 : tensor<6x0xi32>
  return
}

func.func @case_6_Roll() {
  %x0 = stablehlo.constant dense<"0x560000005f0000000d000000370000004b000000190000001a00000017000000140000005700000015000000160000000c0000000c0000004d0000001c0000004f0000003a00000054000000360000004b000000500000000600000037000000"> : tensor<2x3x4xi32>
  %x1 = stablehlo.constant dense<"0xfbffffff0100000001000000"> : tensor<3xi32>
  %x2 = stablehlo.constant dense<"0x02000000feffffff01000000"> : tensor<3xi32>
  %y:1 = "tf.Roll"(%x0, %x1, %x2) {} : (tensor<2x3x4xi32>, tensor<3xi32>, tensor<3xi32>) -> (tensor<2x3x4xi32>)
  %z0 = stablehlo.constant dense<"0x190000001a000000170000004b000000570000001500000016000000140000005f0000000d00000037000000560000003a00000054000000360000004f0000005000000006000000370000004b0000000c0000004d0000001c0000000c000000"> : tensor<2x3x4xi32>
  check.expect_eq %y#0, %z0 : tensor<2x3x4xi32>
  return
}

func.func @case_7_ReverseSequence() {
  %x0 = stablehlo.constant dense<"0x560000005f0000000d000000370000004b000000190000001a00000017000000140000005700000015000000160000000c0000000c0000004d0000001c0000004f0000003a00000054000000360000004b000000500000000600000037000000"> : tensor<2x3x4xi32>
  %x1 = stablehlo.constant dense<"0x00000000020000000100000002000000"> : tensor<4xi32>
  %y:1 = "tf.ReverseSequence"(%x0, %x1) {seq_dim = 0, batch_dim = 2} : (tensor<2x3x4xi32>, tensor<4xi32>) -> (tensor<2x3x4xi32>)
  %z0 = stablehlo.constant dense<"0x560000000c0000000d0000001c0000004b0000003a0000001a00000036000000140000005000000015000000370000000c0000005f0000004d000000370000004f0000001900000054000000170000004b000000570000000600000016000000"> : tensor<2x3x4xi32>
  check.expect_eq %y#0, %z0 : tensor<2x3x4xi32>
  return
}

func.func @case_8_SplitV() {
  %x0 = stablehlo.constant dense<"0x560000005f0000000d000000370000004b000000190000001a00000017000000140000005700000015000000160000000c0000000c0000004d0000001c0000004f0000003a00000054000000360000004b000000500000000600000037000000"> : tensor<2x3x4xi32>
  %x1 = stablehlo.constant dense<"0x00000000ffffffff01000000"> : tensor<3xi32>
  %x2 = stablehlo.constant dense<"0xffffffff"> : tensor<i32>
  %y:3 = "tf.SplitV"(%x0, %x1, %x2) {num_split = 3} : (tensor<2x3x4xi32>, tensor<3xi32>, tensor<i32>) -> (tensor<2x3x0xi32>, tensor<2x3x3xi32>, tensor<2x3x1xi32>)
  %z0 = stablehlo.constant dense<> : tensor<2x3x0xi32>
  check.expect_eq %y#0, %z0 : tensor<2x3x0xi32>
  %z1 = stablehlo.constant dense<"0x560000005f0000000d0000004b000000190000001a0000001400000057000000150000000c0000000c0000004d0000004f0000003a000000540000004b0000005000000006000000"> : tensor<2x3x3xi32>
  check.expect_eq %y#1, %z1 : tensor<2x3x3xi32>
  %z2 = stablehlo.constant dense<"0x3700000017000000160000001c0000003600000037000000"> : tensor<2x3x1xi32>
  check.expect_eq %y#2, %z2 : tensor<2x3x1xi32>
  return
}

func.func @case_9_MirrorPadGrad() {
  %x0 = stablehlo.constant dense<"0x560000005f0000000d000000370000004b000000190000001a00000017000000140000005700000015000000160000000c0000000c0000004d0000001c0000004f0000003a00000054000000360000004b000000500000000600000037000000"> : tensor<2x3x4xi32>
  %x1 = stablehlo.constant dense<"0x000000000000000001000000000000000100000001000000"> : tensor<3x2xi32>
  %y:1 = "tf.MirrorPadGrad"(%x0, %x1) {mode = "SYMMETRIC"} : (tensor<2x3x4xi32>, tensor<3x2xi32>) -> (tensor<2x2x2xi32>)
  %z0 = stablehlo.constant dense<"0x19010000750000006b0000002b000000a1000000f30000009b0000003d000000"> : tensor<2x2x2xi32>
  check.expect_eq %y#0, %z0 : tensor<2x2x2xi32>
  return
}

func.func @case_10_SpaceToBatchND() {
  %x0 = stablehlo.constant dense<"0x560000005f0000000d000000370000004b000000190000001a00000017000000140000005700000015000000160000000c0000000c0000004d0000001c0000004f0000003a00000054000000360000004b000000500000000600000037000000"> : tensor<2x3x4xi32>
  %x1 = stablehlo.constant dense<"0x02000000"> : tensor<1xi32>
  %x2 = stablehlo.constant dense<"0x0100000002000000"> : tensor<1x2xi32>
  %y:1 = "tf.SpaceToBatchND"(%x0, %x1, %x2) {} : (tensor<2x3x4xi32>, tensor<1xi32>, tensor<1x2xi32>) -> (tensor<4x3x4xi32>)
  %z0 = stablehlo.constant dense<"0x000000000000000000000000000000004b000000190000001a0000001700000000000000000000000000000000000000000000000000000000000000000000004f0000003a000000540000003600000000000000000000000000000000000000560000005f0000000d0000003700000014000000570000001500000016000000000000000000000000000000000000000c0000000c0000004d0000001c0000004b00000050000000060000003700000000000000000000000000000000000000"> : tensor<4x3x4xi32>
  check.expect_eq %y#0, %z0 : tensor<4x3x4xi32>
  return
}

func.func @case_11_BatchToSpaceND() {
  %x0 = stablehlo.constant dense<"0x560000005f0000000d000000370000004b000000190000001a00000017000000140000005700000015000000160000000c0000000c0000004d0000001c0000004f0000003a00000054000000360000004b000000500000000600000037000000"> : tensor<2x3x4xi32>
  %x1 = stablehlo.constant dense<"0x0100000002000000"> : tensor<2xi32>
  %x2 = stablehlo.constant dense<"0x01000000000000000200000003000000"> : tensor<2x2xi32>
  %y:1 = "tf.BatchToSpaceND"(%x0, %x1, %x2) {} : (tensor<2x3x4xi32>, tensor<2xi32>, tensor<2x2xi32>) -> (tensor<1x2x3xi32>)
  %z0 = stablehlo.constant dense<"0x190000003a0000001a000000570000005000000015000000"> : tensor<1x2x3xi32>
  check.expect_eq %y#0, %z0 : tensor<1x2x3xi32>
  return
}

func.func @case_12_GatherV2() {
  %x0 = stablehlo.constant dense<"0x560000005f0000000d000000370000004b000000190000001a00000017000000140000005700000015000000160000000c0000000c0000004d0000001c0000004f0000003a00000054000000360000004b000000500000000600000037000000"> : tensor<2x3x4xi32>
  %x1 = stablehlo.constant dense<"0x00000000030000000300000000000000"> : tensor<2x2xi32>
  %x2 = stablehlo.constant dense<"0xffffffff"> : tensor<i32>
  %y:1 = "tf.GatherV2"(%x0, %x1, %x2) {batch_dims = 1} : (tensor<2x3x4xi32>, tensor<2x2xi32>, tensor<i32>) -> (tensor<2x3x2xi32>)
  %z0 = stablehlo.constant dense<"0x56000000370000004b0000001700000014000000160000001c0000000c000000360000004f000000370000004b000000"> : tensor<2x3x2xi32>
  check.expect_eq %y#0, %z0 : tensor<2x3x2xi32>
  return
}

func.func @case_13_GatherNd() {
  %x0 = stablehlo.constant dense<"0x560000005f0000000d000000370000004b000000190000001a0000001700000014000000570000001500000016000000"> : tensor<3x4xi32>
  %x1 = stablehlo.constant dense<> : tensor<2x0xi32>
  %y:1 = "tf.GatherNd"(%x0, %x1) {} : (tensor<3x4xi32>, tensor<2x0xi32>) -> (tensor<2x3x4xi32>)
  %z0 = stablehlo.constant dense<"0x560000005f0000000d000000370000004b000000190000001a0000001700000014000000570000001500000016000000560000005f0000000d000000370000004b000000190000001a0000001700000014000000570000001500000016000000"> : tensor<2x3x4xi32>
  check.expect_eq %y#0, %z0 : tensor<2x3x4xi32>
  return
}

func.func @case_14_ScatterNd() {
  %x0 = stablehlo.constant dense<"0x010000000000000001000000"> : tensor<3x1xi32>
  %x1 = stablehlo.constant dense<"0x560000005f0000000d000000370000004b000000190000001a0000001700000014000000570000001500000016000000"> : tensor<3x4xi32>
  %x2 = stablehlo.constant dense<"0x0200000004000000"> : tensor<2xi32>
  %y:1 = "tf.ScatterNd"(%x0, %x1, %x2) {} : (tensor<3x1xi32>, tensor<3x4xi32>, tensor<2xi32>) -> (tensor<2x4xi32>)
  %z0 = stablehlo.constant dense<"0x4b000000190000001a000000170000006a000000b6000000220000004d000000"> : tensor<2x4xi32>
  check.expect_eq %y#0, %z0 : tensor<2x4xi32>
  return
}

func.func @case_15_SparseToDense() {
  %x0 = stablehlo.constant dense<"0x0000000003000000"> : tensor<2xi32>
  %x1 = stablehlo.constant dense<"0x05000000"> : tensor<1xi32>
  %x2 = stablehlo.constant dense<"0x0000c03f"> : tensor<f32>
  %x3 = stablehlo.constant dense<"0x000080bf"> : tensor<f32>
  %y:1 = "tf.SparseToDense"(%x0, %x1, %x2, %x3) {} : (tensor<2xi32>, tensor<1xi32>, tensor<f32>, tensor<f32>) -> (tensor<5xf32>)
  %z0 = stablehlo.constant dense<"0x0000c03f000080bf000080bf0000c03f000080bf"> : tensor<5xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<5xf32>
  return
}

func.func @case_16_DynamicStitch() {
  %x0 = stablehlo.constant dense<"0x0000000002000000"> : tensor<2xi32>
  %x1 = stablehlo.constant dense<"0x02000000"> : tensor<i32>
  %x2 = stablehlo.constant dense<"0x01000000"> : tensor<1xi32>
  %x3 = stablehlo.constant dense<"0x560000005f0000000d000000370000004b000000190000001a00000017000000"> : tensor<2x4xi32>
  %x4 = stablehlo.constant dense<"0x0c0000000c0000004d0000001c000000"> : tensor<4xi32>
  %x5 = stablehlo.constant dense<"0x4b000000500000000600000037000000"> : tensor<1x4xi32>
  %y:1 = "tf.DynamicStitch"(%x0, %x1, %x2, %x3, %x4, %x5) {} : (tensor<2xi32>, tensor<i32>, tensor<1xi32>, tensor<2x4xi32>, tensor<4xi32>, tensor<1x4xi32>) -> (tensor<3x4xi32>)
  %z0 = stablehlo.constant dense<"0x560000005f0000000d000000370000004b0000005000000006000000370000000c0000000c0000004d0000001c000000"> : tensor<3x4xi32>
  check.expect_eq %y#0, %z0 : tensor<3x4xi32>
  return
}

func.func @case_17_DenseBincount() {
  %x0 = stablehlo.constant dense<"0x04000000020000000000000005000000050000000000000003000000040000000400000002000000"> : tensor<2x5xi32>
  %x1 = stablehlo.constant dense<"0x04000000"> : tensor<i32>
  %x2 = stablehlo.constant dense<"0xc968f3bfaf0edfbd5fc14dbfcb428a3f34d993be21f5aa3dc77f59bf27b802bf2bf53cbcc620bebf"> : tensor<2x5xf32>
  %y:1 = "tf.DenseBincount"(%x0, %x1, %x2) {} : (tensor<2x5xi32>, tensor<i32>, tensor<2x5xf32>) -> (tensor<2x4xf32>)
  %z0 = stablehlo.constant dense<"0x5fc14dbf00000000af0edfbd0000000021f5aa3d00000000c620bebfc77f59bf"> : tensor<2x4xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<2x4xf32>
  return
}

func.func @case_18_DenseBincount() {
  %x0 = stablehlo.constant dense<"0x02000000000000000200000002000000020000000200000001000000"> : tensor<7xi32>
  %x1 = stablehlo.constant dense<"0x04000000"> : tensor<i32>
  %x2 = stablehlo.constant dense<> : tensor<0xf32>
  %y:1 = "tf.DenseBincount"(%x0, %x1, %x2) {binary_output = true} : (tensor<7xi32>, tensor<i32>, tensor<0xf32>) -> (tensor<4xf32>)
  %z0 = stablehlo.constant dense<"0x0000803f0000803f0000803f00000000"> : tensor<4xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<4xf32>
  return
}

func.func @case_19_ListDiff() {
  %x0 = stablehlo.constant dense<"0x03000000000000000200000003000000"> : tensor<4xi32>
  %x1 = stablehlo.constant dense<"0x0200000005000000"> : tensor<2xi32>
  %y:2 = "tf.ListDiff"(%x0, %x1) {} : (tensor<4xi32>, tensor<2xi32>) -> (tensor<3xi32>, tensor<3xi32>)
  %z0 = stablehlo.constant dense<"0x030000000000000003000000"> : tensor<3xi32>
  check.expect_eq %y#0, %z0 : tensor<3xi32>
  %z1 = stablehlo.constant dense<"0x000000000100000003000000"> : tensor<3xi32>
  check.expect_eq %y#1, %z1 : tensor<3xi32>
  return
}

func.func @case_20_XlaSplitND() {
  %x0 = stablehlo.constant dense<"0x560000005f0000000d000000370000004b000000190000001a0000001700000014000000570000001500000016000000"> : tensor<3x4xi32>
  %y:4 = "tf.XlaSplitND"(%x0) {N = 4, num_splits = [2, 2], paddings = [1, 0]} : (tensor<3x4xi32>) -> (tensor<2x2xi32>, tensor<2x2xi32>, tensor<2x2xi32>, tensor<2x2xi32>)
  %z0 = stablehlo.constant dense<"0x560000005f0000004b00000019000000"> : tensor<2x2xi32>
  check.expect_eq %y#0, %z0 : tensor<2x2xi32>
  %z1 = stablehlo.constant dense<"0x0d000000370000001a00000017000000"> : tensor<2x2xi32>
  check.expect_eq %y#1, %z1 : tensor<2x2xi32>
  %z2 = stablehlo.constant dense<"0x14000000570000000000000000000000"> : tensor<2x2xi32>
  check.expect_eq %y#2, %z2 : tensor<2x2xi32>
  %z3 = stablehlo.constant dense<"0x15000000160000000000000000000000"> : tensor<2x2xi32>
  check.expect_eq %y#3, %z3 : tensor<2x2xi32>
  return
}

func.func @case_21_XlaConcatND() {
  %x0 = stablehlo.constant dense<"0x560000005f0000000d000000370000004b000000190000001a00000017000000"> : tensor<2x4xi32>
  %x1 = stablehlo.constant dense<"0x0c0000000c0000004d0000001c0000004f0000003a0000005400000036000000"> : tensor<2x4xi32>
  %x2 = stablehlo.constant dense<"0x4b000000190000001a0000001700000014000000570000001500000016000000"> : tensor<2x4xi32>
  %x3 = stablehlo.constant dense<"0x4f0000003a00000054000000360000004b000000500000000600000037000000"> : tensor<2x4xi32>
  %y:1 = "tf.XlaConcatND"(%x0, %x1, %x2, %x3) {num_concats = [2, 2], paddings = [1, 3]} : (tensor<2x4xi32>, tensor<2x4xi32>, tensor<2x4xi32>, tensor<2x4xi32>) -> (tensor<3x5xi32>)
  %z0 = stablehlo.constant dense<"0x560000005f0000000d000000370000000c0000004b000000190000001a000000170000004f0000004b000000190000001a000000170000004f000000"> : tensor<3x5xi32>
  check.expect_eq %y#0, %z0 : tensor<3x5xi32>
  return
}

func.func @case_22_UnravelIndex() {
  %x0 = stablehlo.constant dense<"0x0500000017000000"> : tensor<2xi32>
  %x1 = stablehlo.constant dense<"0x020000000300000004000000"> : tensor<3xi32>
  %y:1 = "tf.UnravelIndex"(%x0, %x1) {} : (tensor<2xi32>, tensor<3xi32>) -> (tensor<3x2xi32>)
  %z0 = stablehlo.constant dense<"0x000000000100000001000000020000000100000003000000"> : tensor<3x2xi32>
  check.expect_eq %y#0, %z0 : tensor<3x2xi32>
  return
}

func.func @case_23_OneHot() {
  %x0 = stablehlo.constant dense<"0x01000000ffffffff"> : tensor<2xi32>
  %x1 = stablehlo.constant dense<"0x00000000"> : tensor<i32>
  %x2 = stablehlo.constant dense<"0x0000803f"> : tensor<f32>
  %x3 = stablehlo.constant dense<"0x00000000"> : tensor<f32>
  %y:1 = "tf.OneHot"(%x0, %x1, %x2, %x3) {} : (tensor<2xi32>, tensor<i32>, tensor<f32>, tensor<f32>) -> (tensor<2x0xf32>)
  %z0 = stablehlo.constant dense<> : tensor<2x0xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<2x0xf32>
  return
}

func.func @case_24_DataFormatVecPermute() {
  %x0 = stablehlo.constant dense<"0x01000000020000000300000004000000"> : tensor<2x2xi32>
  %y:1 = "tf.DataFormatVecPermute"(%x0) {src_format = "NHWC", dst_format = "NCWH"} : (tensor<2x2xi32>) -> (tensor<2x2xi32>)
  %z0 = stablehlo.constant dense<"0x03000000040000000100000002000000"> : tensor<2x2xi32>
  check.expect_eq %y#0, %z0 : tensor<2x2xi32>
  return
}

func.func @case_25_DataFormatDimMap() {
  %x0 = stablehlo.constant dense<"0xfcffffffffffffff02000000"> : tensor<3xi32>
  %y:1 = "tf.DataFormatDimMap"(%x0) {} : (tensor<3xi32>) -> (tensor<3xi32>)
  %z0 = stablehlo.constant dense<"0x000000000100000003000000"> : tensor<3xi32>
  check.expect_eq %y#0, %z0 : tensor<3xi32>
  return
}

func.func @case_26_MatrixDiagPartV3() {
  %x0 = stablehlo.constant dense<"0x560000005f0000000d000000370000004b000000190000001a00000017000000140000005700000015000000160000000c0000000c0000004d0000001c0000004f0000003a00000054000000360000004b000000500000000600000037000000"> : tensor<2x3x4xi32>
  %x1 = stablehlo.constant dense<"0xfeffffff02000000"> : tensor<2xi32>
  %x2 = stablehlo.constant dense<"0xffffffff"> : tensor<i32>
  %y:1 = "tf.MatrixDiagPartV3"(%x0, %x1, %x2) {align = "LEFT_RIGHT"} : (tensor<2x3x4xi32>, tensor<2xi32>, tensor<i32>) -> (tensor<2x5x3xi32>)
  %z0 = stablehlo.constant dense<"0x0d00000017000000ffffffff5f0000001a00000016000000560000001900000015000000ffffffff4b00000057000000ffffffffffffffff140000004d00000036000000ffffffff0c00000054000000370000000c0000003a00000006000000ffffffff4f00000050000000ffffffffffffffff4b000000"> : tensor<2x5x3xi32>
  check.expect_eq %y#0, %z0 : tensor<2x5x3xi32>
  return
}

func.func @case_27_MatrixSetDiagV3() {
  %x0 = stablehlo.constant dense<"0x560000005f0000000d000000370000004b000000190000001a00000017000000140000005700000015000000160000000c0000000c0000004d0000001c0000004f0000003a00000054000000360000004b000000500000000600000037000000"> : tensor<2x3x4xi32>
  %x1 = stablehlo.constant dense<"0x0400000004000000080000000600000006000000000000000200000008000000"> : tensor<2x2x2xi32>
  %x2 = stablehlo.constant dense<"0xfeffffffffffffff"> : tensor<2xi32>
  %y:1 = "tf.MatrixSetDiagV3"(%x0, %x1, %x2) {align = "LEFT_RIGHT"} : (tensor<2x3x4xi32>, tensor<2x2x2xi32>, tensor<2xi32>) -> (tensor<2x3x4xi32>)
  %z0 = stablehlo.constant dense<"0x560000005f0000000d0000003700000004000000190000001a00000017000000060000000400000015000000160000000c0000000c0000004d0000001c000000060000003a000000540000003600000008000000000000000600000037000000"> : tensor<2x3x4xi32>
  check.expect_eq %y#0, %z0 : tensor<2x3x4xi32>
  return
}

func.func @case_28_MatrixDiagPartV3() {
  %x0 = stablehlo.constant dense<"0x560000005f0000000d000000370000004b000000190000001a00000017000000140000005700000015000000160000000c0000000c0000004d0000001c0000004f0000003a00000054000000360000004b000000500000000600000037000000"> : tensor<2x3x4xi32>
  %x1 = stablehlo.constant dense<"0xfeffffff02000000"> : tensor<2xi32>
  %x2 = stablehlo.constant dense<"0xffffffff"> : tensor<i32>
  %y:1 = "tf.MatrixDiagPartV3"(%x0, %x1, %x2) {align = "RIGHT_LEFT"} : (tensor<2x3x4xi32>, tensor<2xi32>, tensor<i32>) -> (tensor<2x5x3xi32>)
  %z0 = stablehlo.constant dense<"0xffffffff0d000000170000005f0000001a000000160000005600000019000000150000004b00000057000000ffffffff14000000ffffffffffffffffffffffff4d000000360000000c00000054000000370000000c0000003a000000060000004f00000050000000ffffffff4b000000ffffffffffffffff"> : tensor<2x5x3xi32>
  check.expect_eq %y#0, %z0 : tensor<2x5x3xi32>
  return
}

func.func @case_29_MatrixSetDiagV3() {
  %x0 = stablehlo.constant dense<"0x560000005f0000000d000000370000004b000000190000001a00000017000000140000005700000015000000160000000c0000000c0000004d0000001c0000004f0000003a00000054000000360000004b000000500000000600000037000000"> : tensor<2x3x4xi32>
  %x1 = stablehlo.constant dense<"0x0200000004000000070000000500000007000000010000000400000005000000"> : tensor<2x2x2xi32>
  %x2 = stablehlo.constant dense<"0xfeffffffffffffff"> : tensor<2xi32>
  %y:1 = "tf.MatrixSetDiagV3"(%x0, %x1, %x2) {align = "RIGHT_LEFT"} : (tensor<2x3x4xi32>, tensor<2x2x2xi32>, tensor<2xi32>) -> (tensor<2x3x4xi32>)
  %z0 = stablehlo.constant dense<"0x560000005f0000000d0000003700000002000000190000001a00000017000000070000000400000015000000160000000c0000000c0000004d0000001c000000070000003a000000540000003600000004000000010000000600000037000000"> : tensor<2x3x4xi32>
  check.expect_eq %y#0, %z0 : tensor<2x3x4xi32>
  return
}

func.func @case_30_MatrixDiagV3() {
  %x0 = stablehlo.constant dense<"0x560000005f0000000d000000370000004b000000190000001a00000017000000"> : tensor<2x4xi32>
  %x1 = stablehlo.constant dense<"0x0100000002000000"> : tensor<2xi32>
  %x2 = stablehlo.constant dense<"0xffffffff"> : tensor<i32>
  %x3 = stablehlo.constant dense<"0x05000000"> : tensor<i32>
  %x4 = stablehlo.constant dense<"0x07000000"> : tensor<i32>
  %y:1 = "tf.MatrixDiagV3"(%x0, %x1, %x2, %x3, %x4) {} : (tensor<2x4xi32>, tensor<2xi32>, tensor<i32>, tensor<i32>, tensor<i32>) -> (tensor<4x5xi32>)
  %z0 = stablehlo.constant dense<"0x070000004b0000005f00000007000000070000000700000007000000190000000d000000070000000700000007000000070000001a000000370000000700000007000000070000000700000017000000"> : tensor<4x5xi32>
  check.expect_eq %y#0, %z0 : tensor<4x5xi32>
  return
}

func.func @case_31_MatrixSetDiag() {
  %x0 = stablehlo.constant dense<"0x560000005f0000000d000000370000004b000000190000001a00000017000000140000005700000015000000160000000c0000000c0000004d0000001c0000004f0000003a00000054000000360000004b000000500000000600000037000000"> : tensor<2x3x4xi32>
  %x1 = stablehlo.constant dense<"0x030000000500000008000000060000000200000000000000"> : tensor<2x3xi32>
  %y:1 = "tf.MatrixSetDiag"(%x0, %x1) {} : (tensor<2x3x4xi32>, tensor<2x3xi32>) -> (tensor<2x3x4xi32>)
  %z0 = stablehlo.constant dense<"0x030000005f0000000d000000370000004b000000050000001a0000001700000014000000570000000800000016000000060000000c0000004d0000001c0000004f0000000200000054000000360000004b000000500000000000000037000000"> : tensor<2x3x4xi32>
  check.expect_eq %y#0, %z0 : tensor<2x3x4xi32>
  return
}

func.func @case_32_MatrixBandPart() {
  %x0 = stablehlo.constant dense<"0x560000005f0000000d000000370000004b000000190000001a00000017000000140000005700000015000000160000000c0000000c0000004d0000001c0000004f0000003a00000054000000360000004b000000500000000600000037000000"> : tensor<2x3x4xi32>
  %x1 = stablehlo.constant dense<"0x01000000"> : tensor<i32>
  %x2 = stablehlo.constant dense<"0x02000000"> : tensor<i32>
  %y:1 = "tf.MatrixBandPart"(%x0, %x1, %x2) {} : (tensor<2x3x4xi32>, tensor<i32>, tensor<i32>) -> (tensor<2x3x4xi32>)
  %z0 = stablehlo.constant dense<"0x560000005f0000000d000000000000004b000000190000001a00000017000000000000005700000015000000160000000c0000000c0000004d000000000000004f0000003a000000540000003600000000000000500000000600000037000000"> : tensor<2x3x4xi32>
  check.expect_eq %y#0, %z0 : tensor<2x3x4xi32>
  return
}
