// Written by tests/record.py.

func.func @inference() {
  %x0 = stablehlo.constant dense<"0x7ee06a3f5291883f7b44433de3a96a3fbeecbd3ef6f91c3f79d81bbe5ca8bcbf80b1833fc2acf7bff5b175be586e51be717c85bfa3f51c3f3b234dbe35addfbe5914053f2b02f4be19cab13febf1b33ec6dbf2beadddf8bf7564a7bf451d8b3f"> : tensor<2x3x4xf32>
  %x1 = stablehlo.constant dense<"0xd48d443fda481cbf873b3ebe"> : tensor<3xf32>
  %x2 = stablehlo.constant dense<"0x35464fbdc5f590be1256d23f"> : tensor<3xf32>
  %x3 = stablehlo.constant dense<"0xda2da4bfabed15bf03f7f1be"> : tensor<3xf32>
  %x4 = stablehlo.constant dense<"0x331a163f71dd293ff4081d3f"> : tensor<3xf32>
  %y:1 = "stablehlo.batch_norm_inference"(%x0, %x1, %x2, %x3, %x4) {epsilon = 0.01 : f32, feature_index = 1 : i64} : (tensor<2x3x4xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>) -> (tensor<2x3x4xf32>)
  %z0 = stablehlo.constant dense<"0xb7c208402c4512402fd3a23f24b5084080a57ebf6d6396bf5c061bbfef54c13e331ea53fb860fe3f5e54cb3f5543ca3f5850403e56c9ea3f5c43833f0b524a3f13808dbffb80babe6341e0bf47ef7abf8763d23f76a8fe3f0f7deb3f365fa33f"> : tensor<2x3x4xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<2x3x4xf32>
  return
}

// -----

func.func @training() {
  %x0 = stablehlo.constant dense<"0x7ee06a3f5291883f7b44433de3a96a3fbeecbd3ef6f91c3f79d81bbe5ca8bcbf80b1833fc2acf7bff5b175be586e51be717c85bfa3f51c3f3b234dbe35addfbe5914053f2b02f4be19cab13febf1b33ec6dbf2beadddf8bf7564a7bf451d8b3f"> : tensor<2x3x4xf32>
  %x1 = stablehlo.constant dense<"0x35464fbdc5f590be1256d23f"> : tensor<3xf32>
  %x2 = stablehlo.constant dense<"0xda2da4bfabed15bf03f7f1be"> : tensor<3xf32>
  %y:3 = "stablehlo.batch_norm_training"(%x0, %x1, %x2) {epsilon = 0.01 : f32, feature_index = 1 : i64} : (tensor<2x3x4xf32>, tensor<3xf32>, tensor<3xf32>) -> (tensor<2x3x4xf32>, tensor<3xf32>, tensor<3xf32>)
  %z0 = stablehlo.constant dense<"0xc14faabfa3a7abbf497ea2bfd74daabf397e2abf0d5240bfcdb5f6be0e6788bcf983e43f001a26c07e65b8bd12651abdefb098bf6793a7bf9f43a0bf57239ebfcce837bf8140bcbea71c83bf9abc28bfad7adfbe57fb26c0068bd5bfe47bef3f"> : tensor<2x3x4xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<2x3x4xf32>
  %z1 = stablehlo.constant dense<"0x51df703ef524123e8e5dffbe"> : tensor<3xf32>
  check.expect_almost_eq %y#1, %z1 : tensor<3xf32>
  %z2 = stablehlo.constant dense<"0x1462023ff914233f93ef9c3f"> : tensor<3xf32>
  check.expect_almost_eq %y#2, %z2 : tensor<3xf32>
  return
}

// -----

func.func @gradients() {
  %x0 = stablehlo.constant dense<"0x7ee06a3f5291883f7b44433de3a96a3fbeecbd3ef6f91c3f79d81bbe5ca8bcbf80b1833fc2acf7bff5b175be586e51be717c85bfa3f51c3f3b234dbe35addfbe5914053f2b02f4be19cab13febf1b33ec6dbf2beadddf8bf7564a7bf451d8b3f"> : tensor<2x3x4xf32>
  %x1 = stablehlo.constant dense<"0x35464fbdc5f590be1256d23f"> : tensor<3xf32>
  %x2 = stablehlo.constant dense<"0xda2da4bfabed15bf03f7f1be"> : tensor<3xf32>
  %x3 = stablehlo.constant dense<"0x331a163f71dd293ff4081d3f"> : tensor<3xf32>
  %x4 = stablehlo.constant dense<"0x864fb5bfa2d053bf275f30407547853f680b48bfd52fabbfccbf79bf08b1b1bcba3e0e3d6b8e3ebf79aea4bf8010b63f5143e73e61c7bfbe03f561be4f8f07bf2be83bc01ce0ec3d990789bff65780bf3de823bf20783b3ff4d395bf8996b7bf"> : tensor<2x3x4xf32>
  %y:3 = "stablehlo.batch_norm_grad"(%x0, %x1, %x2, %x3, %x4) {epsilon = 0.01 : f32, feature_index = 1 : i64} : (tensor<2x3x4xf32>, tensor<3xf32>, tensor<3xf32>, tensor<3xf32>, tensor<2x3x4xf32>) -> (tensor<2x3x4xf32>, tensor<3xf32>, tensor<3xf32>)
  %z0 = stablehlo.constant dense<"0x4c8cb43dedac473d2fe438be864895bd2a2b21bf06f713bf03ff84be0979343e4a4bc93f4473b6bf7c1fe2bfcad07840d804c2bc9152b03ceba9813cd0f6183d25b9e13c909ae5be6d3f8fbf4abd0abfc3c407bfd85ed23f8c5801c02998babf"> : tensor<2x3x4xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<2x3x4xf32>
  %z1 = stablehlo.constant dense<"0x1c3e02bfde4330c1436fb4bf"> : tensor<3xf32>
  check.expect_almost_eq %y#1, %z1 : tensor<3xf32>
  %z2 = stablehlo.constant dense<"0x414d613fc32700c1e28a45c0"> : tensor<3xf32>
  check.expect_almost_eq %y#2, %z2 : tensor<3xf32>
  return
}

// -----

func.func @einsum() {
  %x0 = stablehlo.constant dense<"0x7ee06a3f5291883f7b44433de3a96a3fbeecbd3ef6f91c3f79d81bbe5ca8bcbf80b1833fc2acf7bff5b175be586e51be717c85bfa3f51c3f3b234dbe35addfbe5914053f2b02f4be19cab13febf1b33ec6dbf2beadddf8bf7564a7bf451d8b3f"> : tensor<2x3x4xf32>
  %x1 = stablehlo.constant dense<"0x58cd233f521e413fae7c75bf4bf90f3fd95095bef8429a3e2567a1bf9238553f64049a3f3b17233f5eef0e3ff56c71c04371853eb272d0bc199316be8f6d21bf62c6623d0d01d33e3e0f87bed238edbe93689d3fab7c8dbf20dc833f540e353efae64dbf827894beb3846bbf07d12c3f2e20b23e328a0ebf"> : tensor<2x5x3xf32>
  %y:1 = "stablehlo.einsum"(%x0, %x1) {einsum_config = "abc,adb->dca"} : (tensor<2x3x4xf32>, tensor<2x5x3xf32>) -> (tensor<5x4x2xf32>)
  %z0 = stablehlo.constant dense<"0x902df5bdde57fb3e470c40404e6d9bbf9f46153ef3e3abbefd8da8bebe2a3e3fa9c1373f1b900cbfaba725beb63d15c0529a8fba12bb0cc0973c623fe6fba43ff4b0c73ebf5ccd3fed6c4ac0db97c1bf3a7ff3bed0e5b53f934a28c04bc0843f60ba45c0e5ec8f3ffb230541d985b73f8cba593f0423763fe855083f581b40bfcf8ea03d86a084be25080c3fe252aa3fa544533d20bf893fa0eb9c3ef61c47bf"> : tensor<5x4x2xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<5x4x2xf32>
  return
}

// -----

func.func @index_select() {
  %x0 = stablehlo.constant dense<"0x7ee06a3f5291883f7b44433de3a96a3fbeecbd3ef6f91c3f79d81bbe5ca8bcbf80b1833fc2acf7bff5b175be586e51be717c85bfa3f51c3f3b234dbe35addfbe5914053f2b02f4be19cab13febf1b33ec6dbf2beadddf8bf7564a7bf451d8b3f"> : tensor<2x3x4xf32>
  %x1 = stablehlo.constant dense<"0x01000000020000000100000001000000010000000200000000000000010000000200000001000000"> : tensor<2x5xi32>
  %y:1 = "stablehlo.torch_index_select"(%x0, %x1) {dim = 1 : i64, batch_dims = 1 : i64} : (tensor<2x3x4xf32>, tensor<2x5xi32>) -> (tensor<2x5x4xf32>)
  %z0 = stablehlo.constant dense<"0xbeecbd3ef6f91c3f79d81bbe5ca8bcbf80b1833fc2acf7bff5b175be586e51bebeecbd3ef6f91c3f79d81bbe5ca8bcbfbeecbd3ef6f91c3f79d81bbe5ca8bcbfbeecbd3ef6f91c3f79d81bbe5ca8bcbfc6dbf2beadddf8bf7564a7bf451d8b3f717c85bfa3f51c3f3b234dbe35addfbe5914053f2b02f4be19cab13febf1b33ec6dbf2beadddf8bf7564a7bf451d8b3f5914053f2b02f4be19cab13febf1b33e"> : tensor<2x5x4xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<2x5x4xf32>
  return
}

// -----

func.func @ragged_rows() {
  %x0 = stablehlo.constant dense<"0x8975cdbfa4b63a3f265f4e3fa7e7f3be9642273e6e75a5bf7e91f1beb260b03ffffc0a3effdc1340778549bf858d143fae3248be70d9103f454decbb"> : tensor<5x3xf32>
  %x1 = stablehlo.constant dense<"0xaeaa0fbf221c5ebff239444016679ebdf81001c0b00a26bf03942d3f8d0000bf1a23ae3f964e803fa9fe1bbe4ac6f1be529d80bf023133bff48fbcbfa8299a3f159ccb3f22c9a0bf"> : tensor<3x3x2xf32>
  %x2 = stablehlo.constant dense<"0x020000000000000003000000"> : tensor<3xi32>
  %y:1 = "chlo.ragged_dot"(%x0, %x1, %x2) {ragged_dot_dimension_numbers = #chlo.ragged_dot<
    lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [1],
    lhs_ragged_dimensions = [0], rhs_group_dimensions = [0]>} : (tensor<5x3xf32>, tensor<3x3x2xf32>, tensor<3xi32>) -> (tensor<5x2xf32>)
  %z0 = stablehlo.constant dense<"0x9472c13fb439503f9eff5740809a9e3ff282abbfa7e0e83fb07a74bef4d352c0da0726bfd8ce533f"> : tensor<5x2xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<5x2xf32>
  return
}

// -----

func.func @ragged_sums() {
  %x0 = stablehlo.constant dense<"0x634197bf995ee2bf27bf76bf39ce46c0323692bf5301a63ffdfbb0be08c65a3f275afabe8c5de13f"> : tensor<2x5xf32>
  %x1 = stablehlo.constant dense<"0xcdff4b3ece95c3beea5a23402d21a6be0c519cbf7fc14e3e7d111fbd537d883f33f06bbfee014e3fb94d5a3f8eed2abf7029273e29ac54bfb82116407e4234bf60f9e7be616d88bfcf36b1beaf8bc0bb"> : tensor<5x4xf32>
  %x2 = stablehlo.constant dense<"0x020000000000000003000000"> : tensor<3xi32>
  %y:1 = "chlo.ragged_dot"(%x0, %x1, %x2) {ragged_dot_dimension_numbers = #chlo.ragged_dot<
    lhs_contracting_dimensions = [1], rhs_contracting_dimensions = [0],
    lhs_ragged_dimensions = [1], rhs_group_dimensions = []>} : (tensor<2x5xf32>, tensor<5x4xf32>, tensor<3xi32>) -> (tensor<3x2x4xf32>)
  %z0 = stablehlo.constant dense<"0xa150f63fa42dc13d71a33cc0264ec0bf0c362e3f38b210bf89b75440e2164abf00000000000000000000000000000000000000000000000000000000000000009d15663fd26f414067d4f6c0959a35409623d5bf6e5d48bf3c8b83bf4e5172be"> : tensor<3x2x4xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<3x2x4xf32>
  return
}
