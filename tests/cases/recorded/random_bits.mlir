// Written by tests/record.py.

func.func @bits_0() {
  %x0 = stablehlo.constant dense<"0xefcdab8967452301feffffffffffffff"> : tensor<2xui64>
  %y:2 = "stablehlo.rng_bit_generator"(%x0) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>} : (tensor<2xui64>) -> (tensor<2xui64>, tensor<ui32>)
  %z0 = stablehlo.constant dense<"0xefcdab8967452301ffffffffffffffff"> : tensor<2xui64>
  check.expect_eq %y#0, %z0 : tensor<2xui64>
  %z1 = stablehlo.constant dense<"0x5b21f4b0"> : tensor<ui32>
  check.expect_eq %y#1, %z1 : tensor<ui32>
  return
}

// -----

func.func @bits_1() {
  %x0 = stablehlo.constant dense<"0xefcdab8967452301feffffffffffffff"> : tensor<2xui64>
  %y:2 = "stablehlo.rng_bit_generator"(%x0) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>} : (tensor<2xui64>) -> (tensor<2xui64>, tensor<3x5xui32>)
  %z0 = stablehlo.constant dense<"0xefcdab89674523010700000000000000"> : tensor<2xui64>
  check.expect_eq %y#0, %z0 : tensor<2xui64>
  %z1 = stablehlo.constant dense<"0x5b21f4b0b4609ae194743d0bdcc4f8ac89d8a4aa0729a5751386ddd3f1e5d035e47fd18ed8192f7cbdbb79de18fd13179e029db041f4847d32e7a36c"> : tensor<3x5xui32>
  check.expect_eq %y#1, %z1 : tensor<3x5xui32>
  return
}

// -----

func.func @bits_2() {
  %x0 = stablehlo.constant dense<"0xefcdab8967452301feffffffffffffff"> : tensor<2xui64>
  %y:2 = "stablehlo.rng_bit_generator"(%x0) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>} : (tensor<2xui64>) -> (tensor<2xui64>, tensor<3x2x3xui32>)
  %z0 = stablehlo.constant dense<"0xefcdab89674523010700000000000000"> : tensor<2xui64>
  check.expect_eq %y#0, %z0 : tensor<2xui64>
  %z1 = stablehlo.constant dense<"0x5b21f4b094743d0b89d8a4aab4609ae1dcc4f8acf4c4356b0729a575f1e5d035d8192f7c1386ddd3e47fd18ee3db8402bdbb79de9e029db032e7a36c18fd131741f4847d396b3ba4"> : tensor<3x2x3xui32>
  check.expect_eq %y#1, %z1 : tensor<3x2x3xui32>
  return
}

// -----

func.func @bits_3() {
  %x0 = stablehlo.constant dense<"0xefcdab8967452301feffffffffffffff"> : tensor<2xui64>
  %y:2 = "stablehlo.rng_bit_generator"(%x0) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>} : (tensor<2xui64>) -> (tensor<2xui64>, tensor<5xui64>)
  %z0 = stablehlo.constant dense<"0xefcdab89674523010300000000000000"> : tensor<2xui64>
  check.expect_eq %y#0, %z0 : tensor<2xui64>
  %z1 = stablehlo.constant dense<"0x5b21f4b0b4609ae194743d0bdcc4f8ac89d8a4aaf4c4356b0729a5751386ddd3f1e5d035e47fd18e"> : tensor<5xui64>
  check.expect_eq %y#1, %z1 : tensor<5xui64>
  return
}

// -----

func.func @bits_4() {
  %x0 = stablehlo.constant dense<"0xefcdab8967452301feffffffffffffff"> : tensor<2xui64>
  %y:2 = "stablehlo.rng_bit_generator"(%x0) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>} : (tensor<2xui64>) -> (tensor<2xui64>, tensor<3x3xui16>)
  %z0 = stablehlo.constant dense<"0xefcdab89674523010400000000000000"> : tensor<2xui64>
  check.expect_eq %y#0, %z0 : tensor<2xui64>
  %z1 = stablehlo.constant dense<"0x5b21947489d8b460dcc4f4c40729f1e5d819"> : tensor<3x3xui16>
  check.expect_eq %y#1, %z1 : tensor<3x3xui16>
  return
}

// -----

func.func @bits_5() {
  %x0 = stablehlo.constant dense<"0xefcdab8967452301feffffffffffffff"> : tensor<2xui64>
  %y:2 = "stablehlo.rng_bit_generator"(%x0) {rng_algorithm = #stablehlo<rng_algorithm THREE_FRY>} : (tensor<2xui64>) -> (tensor<2xui64>, tensor<11xui8>)
  %z0 = stablehlo.constant dense<"0xefcdab89674523010400000000000000"> : tensor<2xui64>
  check.expect_eq %y#0, %z0 : tensor<2xui64>
  %z1 = stablehlo.constant dense<"0x5bb494dc89f40713f1e4d8"> : tensor<11xui8>
  check.expect_eq %y#1, %z1 : tensor<11xui8>
  return
}

// -----

func.func @bits_6() {
  %x0 = stablehlo.constant dense<"0xefcdab8967452301feffffffffffffff"> : tensor<2xui64>
  %y:2 = "stablehlo.rng_bit_generator"(%x0) {rng_algorithm = #stablehlo<rng_algorithm PHILOX>} : (tensor<2xui64>) -> (tensor<2xui64>, tensor<ui32>)
  %z0 = stablehlo.constant dense<"0xefcdab8967452301ffffffffffffffff"> : tensor<2xui64>
  check.expect_eq %y#0, %z0 : tensor<2xui64>
  %z1 = stablehlo.constant dense<"0x9451480a"> : tensor<ui32>
  check.expect_eq %y#1, %z1 : tensor<ui32>
  return
}

// -----

func.func @bits_7() {
  %x0 = stablehlo.constant dense<"0xefcdab8967452301feffffffffffffff"> : tensor<2xui64>
  %y:2 = "stablehlo.rng_bit_generator"(%x0) {rng_algorithm = #stablehlo<rng_algorithm PHILOX>} : (tensor<2xui64>) -> (tensor<2xui64>, tensor<3x5xui32>)
  %z0 = stablehlo.constant dense<"0xefcdab89674523010200000000000000"> : tensor<2xui64>
  check.expect_eq %y#0, %z0 : tensor<2xui64>
  %z1 = stablehlo.constant dense<"0x9451480a06f8c541ee2f82d6d4a38538f359eb41e085733089338b5b7cf662a264d20670ded41fd78e46ff3a68f7b540115dda3457e8a4a2f9d581fc"> : tensor<3x5xui32>
  check.expect_eq %y#1, %z1 : tensor<3x5xui32>
  return
}

// -----

func.func @bits_8() {
  %x0 = stablehlo.constant dense<"0xefcdab8967452301feffffffffffffff"> : tensor<2xui64>
  %y:2 = "stablehlo.rng_bit_generator"(%x0) {rng_algorithm = #stablehlo<rng_algorithm PHILOX>} : (tensor<2xui64>) -> (tensor<2xui64>, tensor<3x2x3xui32>)
  %z0 = stablehlo.constant dense<"0xefcdab89674523010300000000000000"> : tensor<2xui64>
  check.expect_eq %y#0, %z0 : tensor<2xui64>
  %z1 = stablehlo.constant dense<"0x9451480a06f8c541ee2f82d6d4a38538f359eb41e085733089338b5b7cf662a264d20670ded41fd78e46ff3a68f7b540115dda3457e8a4a2f9d581fc87cd8578260a0bdf331fa954"> : tensor<3x2x3xui32>
  check.expect_eq %y#1, %z1 : tensor<3x2x3xui32>
  return
}

// -----

func.func @bits_9() {
  %x0 = stablehlo.constant dense<"0xefcdab8967452301feffffffffffffff"> : tensor<2xui64>
  %y:2 = "stablehlo.rng_bit_generator"(%x0) {rng_algorithm = #stablehlo<rng_algorithm PHILOX>} : (tensor<2xui64>) -> (tensor<2xui64>, tensor<5xui64>)
  %z0 = stablehlo.constant dense<"0xefcdab89674523010100000000000000"> : tensor<2xui64>
  check.expect_eq %y#0, %z0 : tensor<2xui64>
  %z1 = stablehlo.constant dense<"0x9451480a06f8c541ee2f82d6d4a38538f359eb41e085733089338b5b7cf662a264d20670ded41fd7"> : tensor<5xui64>
  check.expect_eq %y#1, %z1 : tensor<5xui64>
  return
}

// -----

func.func @bits_10() {
  %x0 = stablehlo.constant dense<"0xefcdab8967452301feffffffffffffff"> : tensor<2xui64>
  %y:2 = "stablehlo.rng_bit_generator"(%x0) {rng_algorithm = #stablehlo<rng_algorithm PHILOX>} : (tensor<2xui64>) -> (tensor<2xui64>, tensor<3x3xui16>)
  %z0 = stablehlo.constant dense<"0xefcdab89674523010100000000000000"> : tensor<2xui64>
  check.expect_eq %y#0, %z0 : tensor<2xui64>
  %z1 = stablehlo.constant dense<"0x945106f8ee2fd4a3f359e08589337cf664d2"> : tensor<3x3xui16>
  check.expect_eq %y#1, %z1 : tensor<3x3xui16>
  return
}

// -----

func.func @bits_11() {
  %x0 = stablehlo.constant dense<"0xefcdab8967452301feffffffffffffff"> : tensor<2xui64>
  %y:2 = "stablehlo.rng_bit_generator"(%x0) {rng_algorithm = #stablehlo<rng_algorithm PHILOX>} : (tensor<2xui64>) -> (tensor<2xui64>, tensor<11xui8>)
  %z0 = stablehlo.constant dense<"0xefcdab89674523010100000000000000"> : tensor<2xui64>
  check.expect_eq %y#0, %z0 : tensor<2xui64>
  %z1 = stablehlo.constant dense<"0x9406eed4f3e0897c64de8e"> : tensor<11xui8>
  check.expect_eq %y#1, %z1 : tensor<11xui8>
  return
}

// -----

func.func @bits_12() {
  %x0 = stablehlo.constant dense<"0xefcdab8967452301feffffffffffffff0700000000000000"> : tensor<3xui64>
  %y:2 = "stablehlo.rng_bit_generator"(%x0) {rng_algorithm = #stablehlo<rng_algorithm PHILOX>} : (tensor<3xui64>) -> (tensor<3xui64>, tensor<ui32>)
  %z0 = stablehlo.constant dense<"0xefcdab8967452301ffffffffffffffff0700000000000000"> : tensor<3xui64>
  check.expect_eq %y#0, %z0 : tensor<3xui64>
  %z1 = stablehlo.constant dense<"0x05931e6c"> : tensor<ui32>
  check.expect_eq %y#1, %z1 : tensor<ui32>
  return
}

// -----

func.func @bits_13() {
  %x0 = stablehlo.constant dense<"0xefcdab8967452301feffffffffffffff0700000000000000"> : tensor<3xui64>
  %y:2 = "stablehlo.rng_bit_generator"(%x0) {rng_algorithm = #stablehlo<rng_algorithm PHILOX>} : (tensor<3xui64>) -> (tensor<3xui64>, tensor<3x5xui32>)
  %z0 = stablehlo.constant dense<"0xefcdab896745230102000000000000000800000000000000"> : tensor<3xui64>
  check.expect_eq %y#0, %z0 : tensor<3xui64>
  %z1 = stablehlo.constant dense<"0x05931e6ca5a0c1e02fd2059f1dc6019ca1cef2d8f44afeef6761f4c892777eb2df0d749059c6bc056cf80954c26b671fe3c5597d1043c216afecd87a"> : tensor<3x5xui32>
  check.expect_eq %y#1, %z1 : tensor<3x5xui32>
  return
}

// -----

func.func @bits_14() {
  %x0 = stablehlo.constant dense<"0xefcdab8967452301feffffffffffffff0700000000000000"> : tensor<3xui64>
  %y:2 = "stablehlo.rng_bit_generator"(%x0) {rng_algorithm = #stablehlo<rng_algorithm PHILOX>} : (tensor<3xui64>) -> (tensor<3xui64>, tensor<3x2x3xui32>)
  %z0 = stablehlo.constant dense<"0xefcdab896745230103000000000000000800000000000000"> : tensor<3xui64>
  check.expect_eq %y#0, %z0 : tensor<3xui64>
  %z1 = stablehlo.constant dense<"0x05931e6ca5a0c1e02fd2059f1dc6019ca1cef2d8f44afeef6761f4c892777eb2df0d749059c6bc056cf80954c26b671fe3c5597d1043c216afecd87ad799112fa250658d0a7c2b89"> : tensor<3x2x3xui32>
  check.expect_eq %y#1, %z1 : tensor<3x2x3xui32>
  return
}

// -----

func.func @bits_15() {
  %x0 = stablehlo.constant dense<"0xefcdab8967452301feffffffffffffff0700000000000000"> : tensor<3xui64>
  %y:2 = "stablehlo.rng_bit_generator"(%x0) {rng_algorithm = #stablehlo<rng_algorithm PHILOX>} : (tensor<3xui64>) -> (tensor<3xui64>, tensor<5xui64>)
  %z0 = stablehlo.constant dense<"0xefcdab896745230101000000000000000800000000000000"> : tensor<3xui64>
  check.expect_eq %y#0, %z0 : tensor<3xui64>
  %z1 = stablehlo.constant dense<"0x05931e6ca5a0c1e02fd2059f1dc6019ca1cef2d8f44afeef6761f4c892777eb2df0d749059c6bc05"> : tensor<5xui64>
  check.expect_eq %y#1, %z1 : tensor<5xui64>
  return
}

// -----

func.func @bits_16() {
  %x0 = stablehlo.constant dense<"0xefcdab8967452301feffffffffffffff0700000000000000"> : tensor<3xui64>
  %y:2 = "stablehlo.rng_bit_generator"(%x0) {rng_algorithm = #stablehlo<rng_algorithm PHILOX>} : (tensor<3xui64>) -> (tensor<3xui64>, tensor<3x3xui16>)
  %z0 = stablehlo.constant dense<"0xefcdab896745230101000000000000000800000000000000"> : tensor<3xui64>
  check.expect_eq %y#0, %z0 : tensor<3xui64>
  %z1 = stablehlo.constant dense<"0x0593a5a02fd21dc6a1cef44a67619277df0d"> : tensor<3x3xui16>
  check.expect_eq %y#1, %z1 : tensor<3x3xui16>
  return
}

// -----

func.func @bits_17() {
  %x0 = stablehlo.constant dense<"0xefcdab8967452301feffffffffffffff0700000000000000"> : tensor<3xui64>
  %y:2 = "stablehlo.rng_bit_generator"(%x0) {rng_algorithm = #stablehlo<rng_algorithm PHILOX>} : (tensor<3xui64>) -> (tensor<3xui64>, tensor<11xui8>)
  %z0 = stablehlo.constant dense<"0xefcdab896745230101000000000000000800000000000000"> : tensor<3xui64>
  check.expect_eq %y#0, %z0 : tensor<3xui64>
  %z1 = stablehlo.constant dense<"0x05a52f1da1f46792df596c"> : tensor<11xui8>
  check.expect_eq %y#1, %z1 : tensor<11xui8>
  return
}

// -----

func.func @bits_18() {
  %x0 = stablehlo.constant dense<"0xefcdab8967452301feffffffffffffff"> : tensor<2xui64>
  %y:2 = "stablehlo.rng_bit_generator"(%x0) {rng_algorithm = #stablehlo<rng_algorithm DEFAULT>} : (tensor<2xui64>) -> (tensor<2xui64>, tensor<ui32>)
  %z0 = stablehlo.constant dense<"0xefcdab8967452301ffffffffffffffff"> : tensor<2xui64>
  check.expect_eq %y#0, %z0 : tensor<2xui64>
  %z1 = stablehlo.constant dense<"0x9451480a"> : tensor<ui32>
  check.expect_eq %y#1, %z1 : tensor<ui32>
  return
}

// -----

func.func @bits_19() {
  %x0 = stablehlo.constant dense<"0xefcdab8967452301feffffffffffffff"> : tensor<2xui64>
  %y:2 = "stablehlo.rng_bit_generator"(%x0) {rng_algorithm = #stablehlo<rng_algorithm DEFAULT>} : (tensor<2xui64>) -> (tensor<2xui64>, tensor<3x5xui32>)
  %z0 = stablehlo.constant dense<"0xefcdab89674523010200000000000000"> : tensor<2xui64>
  check.expect_eq %y#0, %z0 : tensor<2xui64>
  %z1 = stablehlo.constant dense<"0x9451480a06f8c541ee2f82d6d4a38538f359eb41e085733089338b5b7cf662a264d20670ded41fd78e46ff3a68f7b540115dda3457e8a4a2f9d581fc"> : tensor<3x5xui32>
  check.expect_eq %y#1, %z1 : tensor<3x5xui32>
  return
}

// -----

func.func @bits_20() {
  %x0 = stablehlo.constant dense<"0xefcdab8967452301feffffffffffffff"> : tensor<2xui64>
  %y:2 = "stablehlo.rng_bit_generator"(%x0) {rng_algorithm = #stablehlo<rng_algorithm DEFAULT>} : (tensor<2xui64>) -> (tensor<2xui64>, tensor<3x2x3xui32>)
  %z0 = stablehlo.constant dense<"0xefcdab89674523010300000000000000"> : tensor<2xui64>
  check.expect_eq %y#0, %z0 : tensor<2xui64>
  %z1 = stablehlo.constant dense<"0x9451480a06f8c541ee2f82d6d4a38538f359eb41e085733089338b5b7cf662a264d20670ded41fd78e46ff3a68f7b540115dda3457e8a4a2f9d581fc87cd8578260a0bdf331fa954"> : tensor<3x2x3xui32>
  check.expect_eq %y#1, %z1 : tensor<3x2x3xui32>
  return
}

// -----

func.func @bits_21() {
  %x0 = stablehlo.constant dense<"0xefcdab8967452301feffffffffffffff"> : tensor<2xui64>
  %y:2 = "stablehlo.rng_bit_generator"(%x0) {rng_algorithm = #stablehlo<rng_algorithm DEFAULT>} : (tensor<2xui64>) -> (tensor<2xui64>, tensor<5xui64>)
  %z0 = stablehlo.constant dense<"0xefcdab89674523010100000000000000"> : tensor<2xui64>
  check.expect_eq %y#0, %z0 : tensor<2xui64>
  %z1 = stablehlo.constant dense<"0x9451480a06f8c541ee2f82d6d4a38538f359eb41e085733089338b5b7cf662a264d20670ded41fd7"> : tensor<5xui64>
  check.expect_eq %y#1, %z1 : tensor<5xui64>
  return
}

// -----

func.func @bits_22() {
  %x0 = stablehlo.constant dense<"0xefcdab8967452301feffffffffffffff"> : tensor<2xui64>
  %y:2 = "stablehlo.rng_bit_generator"(%x0) {rng_algorithm = #stablehlo<rng_algorithm DEFAULT>} : (tensor<2xui64>) -> (tensor<2xui64>, tensor<3x3xui16>)
  %z0 = stablehlo.constant dense<"0xefcdab89674523010100000000000000"> : tensor<2xui64>
  check.expect_eq %y#0, %z0 : tensor<2xui64>
  %z1 = stablehlo.constant dense<"0x945106f8ee2fd4a3f359e08589337cf664d2"> : tensor<3x3xui16>
  check.expect_eq %y#1, %z1 : tensor<3x3xui16>
  return
}

// -----

func.func @bits_23() {
  %x0 = stablehlo.constant dense<"0xefcdab8967452301feffffffffffffff"> : tensor<2xui64>
  %y:2 = "stablehlo.rng_bit_generator"(%x0) {rng_algorithm = #stablehlo<rng_algorithm DEFAULT>} : (tensor<2xui64>) -> (tensor<2xui64>, tensor<11xui8>)
  %z0 = stablehlo.constant dense<"0xefcdab89674523010100000000000000"> : tensor<2xui64>
  check.expect_eq %y#0, %z0 : tensor<2xui64>
  %z1 = stablehlo.constant dense<"0x9406eed4f3e0897c64de8e"> : tensor<11xui8>
  check.expect_eq %y#1, %z1 : tensor<11xui8>
  return
}
