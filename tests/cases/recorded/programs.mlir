// Written by tests/record.py.

module @jit_recurrent attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<3x3xf32>, %arg1: tensor<5x3xf32>) -> (tensor<3xf32> {jax.result_info = "result[0]"}, tensor<5xf32> {jax.result_info = "result[1]"}) {
    %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<3xf32>
    %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %1 = stablehlo.broadcast_in_dim %cst_0, dims = [] : (tensor<f32>) -> tensor<5xf32>
    %c = stablehlo.constant dense<0> : tensor<i64>
    %2:5 = stablehlo.while(%iterArg = %arg1, %iterArg_1 = %arg0, %iterArg_2 = %c, %iterArg_3 = %0, %iterArg_4 = %1) : tensor<5x3xf32>, tensor<3x3xf32>, tensor<i64>, tensor<3xf32>, tensor<5xf32>
    cond {
      %c_5 = stablehlo.constant dense<5> : tensor<i64>
      %3 = stablehlo.compare LT, %iterArg_2, %c_5, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
      stablehlo.return %3 : tensor<i1>
    } do {
      %3 = func.call @dynamic_index_in_dim(%iterArg, %iterArg_2) : (tensor<5x3xf32>, tensor<i64>) -> tensor<3xf32>
      %4 = stablehlo.slice %3 [0:1] : (tensor<3xf32>) -> tensor<1xf32>
      %5 = stablehlo.reshape %4 : (tensor<1xf32>) -> tensor<f32>
      %cst_5 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %6 = stablehlo.compare GT, %5, %cst_5, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %7 = stablehlo.dot_general %iterArg_1, %iterArg_3, contracting_dims = [1] x [0], precision = [DEFAULT, DEFAULT] : (tensor<3x3xf32>, tensor<3xf32>) -> tensor<3xf32>
      %8 = stablehlo.add %7, %3 : tensor<3xf32>
      %9 = stablehlo.convert %6 : (tensor<i1>) -> tensor<i32>
      %10 = "stablehlo.case"(%9) ({
        %14 = stablehlo.sine %8 : tensor<3xf32>
        stablehlo.return %14 : tensor<3xf32>
      }, {
        %14 = stablehlo.tanh %8 : tensor<3xf32>
        stablehlo.return %14 : tensor<3xf32>
      }) : (tensor<i32>) -> tensor<3xf32>
      %cst_6 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %11 = stablehlo.reduce(%iterArg_3 init: %cst_6) applies stablehlo.add across dimensions = [0] : (tensor<3xf32>, tensor<f32>) -> tensor<f32>
      %12 = func.call @dynamic_update_index_in_dim(%iterArg_4, %11, %iterArg_2) : (tensor<5xf32>, tensor<f32>, tensor<i64>) -> tensor<5xf32>
      %c_7 = stablehlo.constant dense<1> : tensor<i64>
      %13 = stablehlo.add %iterArg_2, %c_7 : tensor<i64>
      stablehlo.return %iterArg, %iterArg_1, %13, %10, %12 : tensor<5x3xf32>, tensor<3x3xf32>, tensor<i64>, tensor<3xf32>, tensor<5xf32>
    }
    return %2#3, %2#4 : tensor<3xf32>, tensor<5xf32>
  }
  func.func private @dynamic_index_in_dim(%arg0: tensor<5x3xf32>, %arg1: tensor<i64>) -> tensor<3xf32> {
    %c = stablehlo.constant dense<0> : tensor<i64>
    %0 = stablehlo.dynamic_slice %arg0, %arg1, %c, sizes = [1, 3] : (tensor<5x3xf32>, tensor<i64>, tensor<i64>) -> tensor<1x3xf32>
    %1 = stablehlo.reshape %0 : (tensor<1x3xf32>) -> tensor<3xf32>
    return %1 : tensor<3xf32>
  }
  func.func private @dynamic_update_index_in_dim(%arg0: tensor<5xf32>, %arg1: tensor<f32>, %arg2: tensor<i64>) -> tensor<5xf32> {
    %0 = stablehlo.broadcast_in_dim %arg1, dims = [] : (tensor<f32>) -> tensor<1xf32>
    %1 = stablehlo.dynamic_update_slice %arg0, %0, %arg2 : (tensor<5xf32>, tensor<1xf32>, tensor<i64>) -> tensor<5xf32>
    return %1 : tensor<5xf32>
  }
}
func.func @recurrent() {
  %x0 = stablehlo.constant dense<"0x6cbf003e7f4607bebdf2233fdfd5d63da12109bffd22b93e79e9a63fe673723ffe2734bf"> : tensor<3x3xf32>
  %x1 = stablehlo.constant dense<"0x55f9a1bfea8e1fbf6e45293d4ecd14c0ec0a60be037a9fbfe0753bbf8f540bbf18f2a1be3dc1d23e1471853f979e03be46e8ae3f334a2abf21f9b33e"> : tensor<5x3xf32>
  %y:2 = call @main(%x0, %x1) : (tensor<3x3xf32>, tensor<5x3xf32>) -> (tensor<3xf32>, tensor<5xf32>)
  %z0 = stablehlo.constant dense<"0x62da213f609560bf5e535f3f"> : tensor<3xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<3xf32>
  %z1 = stablehlo.constant dense<"0x00000000c480bfbf156047bf341513c0c00572be"> : tensor<5xf32>
  check.expect_almost_eq %y#1, %z1 : tensor<5xf32>
  return
}

// -----

module @jit_conv_general_dilated attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<1x4x4x3xf32>, %arg1: tensor<4x2x2x2xf32>) -> (tensor<1x4x2x5xf32> {jax.result_info = "result"}) {
    %0 = stablehlo.convolution(%arg0, %arg1) dim_numbers = [b, f, 0, 1]x[o, i, 0, 1]->[b, f, 0, 1], window = {stride = [2, 1], pad = [[1, 0], [-1, 2]], lhs_dilate = [1, 2], rhs_dilate = [1, 1], reverse = [false, false]} {batch_group_count = 1 : i64, feature_group_count = 2 : i64, precision_config = [#stablehlo<precision DEFAULT>, #stablehlo<precision DEFAULT>]} : (tensor<1x4x4x3xf32>, tensor<4x2x2x2xf32>) -> tensor<1x4x2x5xf32>
    return %0 : tensor<1x4x2x5xf32>
  }
}
func.func @convolution() {
  %x0 = stablehlo.constant dense<"0xd249673f8589c03df8553ebf32f66bbf0a5beabed57a613e2b3b81bf1f3256bee20b23bedb740a3f9acf5b3e69f3b53e506127bf70b904be9eb2483fc028bf3f0f29a1bf41c8c13fa545ac3f0604483fba66873e7ebaa0be6ca0ba3fbfe9fa3ff99be63f5255a83f91fab63e2faa9abffaf391bbbe0e283f07e9a4bf704dca3e1817dc3edb2f323f2d9197bf576529bf7174dfbe12bc95bf9ba3de3f03e8fdbeb56ea83e9f6384be3dafca3f9701a93f6623223f4e060dc0551c553d0f062f3f"> : tensor<1x4x4x3xf32>
  %x1 = stablehlo.constant dense<"0xd081803f282f1ebfab37e93fe203a9bfe75929bf705f6f3f7eed483d332700402d0b413e021922bf0150c1beadaa8bbf068ba3bfa662213f48c7143f1ab4a53fd82d41bfac34d83f7b2493be3686c93f1b96ddbea2483cbfbdc77f3ea806843fb2df243e38e515bf16adabbf0465b3bfd3af003fd55d7d3fd73c28beca8489bf"> : tensor<4x2x2x2xf32>
  %y:1 = call @main(%x0, %x1) : (tensor<1x4x4x3xf32>, tensor<4x2x2x2xf32>) -> (tensor<1x4x2x5xf32>)
  %z0 = stablehlo.constant dense<"0xef70c4be48e4283edc4c23407479a8bf00000000933c723fa077fa3c9b3c01408a5e87bf00000000696e8abef8f6e2bde6bfe93fa4803c3f00000000085d3c3f5a8c03402b60aa3f1ee9d6bf0000000080295d3f908e2bbfd0d41640b3dca93e000000000e04de3fba309e3df64228400897b2be000000000e1b16bfdc2bc9bf64a717c03add43bf00000000c672d2bf970c15bfd12bf6bff87234bf00000000"> : tensor<1x4x2x5xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<1x4x2x5xf32>
  return
}

// -----

module @jit_pool attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<5x6xf32>) -> (tensor<5x6xf32> {jax.result_info = "result"}) {
    %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %0 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<f32>
    %1 = "stablehlo.reduce_window"(%arg0, %0) <{base_dilations = array<i64: 1, 1>, padding = dense<[[0, 1], [0, 1]]> : tensor<2x2xi64>, window_dilations = array<i64: 1, 1>, window_dimensions = array<i64: 2, 3>, window_strides = array<i64: 2, 2>}> ({
    ^bb0(%arg1: tensor<f32>, %arg2: tensor<f32>):
      %9 = stablehlo.maximum %arg1, %arg2 : tensor<f32>
      stablehlo.return %9 : tensor<f32>
    }) : (tensor<5x6xf32>, tensor<f32>) -> tensor<3x3xf32>
    %cst_0 = stablehlo.constant dense<2.000000e+00> : tensor<f32>
    %2 = stablehlo.broadcast_in_dim %cst_0, dims = [] : (tensor<f32>) -> tensor<3x3xf32>
    %3 = stablehlo.multiply %2, %1 : tensor<3x3xf32>
    %cst_1 = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %4 = stablehlo.broadcast_in_dim %cst_1, dims = [] : (tensor<f32>) -> tensor<3x3xf32>
    %5 = stablehlo.multiply %4, %3 : tensor<3x3xf32>
    %cst_2 = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %6 = stablehlo.pad %arg0, %cst_2, low = [0, 0], high = [1, 1], interior = [0, 0] : (tensor<5x6xf32>, tensor<f32>) -> tensor<6x7xf32>
    %cst_3 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
    %7 = "stablehlo.select_and_scatter"(%6, %5, %cst_3) <{padding = dense<0> : tensor<2x2xi64>, window_dimensions = array<i64: 2, 3>, window_strides = array<i64: 2, 2>}> ({
    ^bb0(%arg1: tensor<f32>, %arg2: tensor<f32>):
      %9 = stablehlo.compare GE, %arg1, %arg2, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %9 : tensor<i1>
    }, {
    ^bb0(%arg1: tensor<f32>, %arg2: tensor<f32>):
      %9 = stablehlo.add %arg1, %arg2 : tensor<f32>
      stablehlo.return %9 : tensor<f32>
    }) : (tensor<6x7xf32>, tensor<3x3xf32>, tensor<f32>) -> tensor<6x7xf32>
    %8 = stablehlo.slice %7 [0:5, 0:6] : (tensor<6x7xf32>) -> tensor<5x6xf32>
    return %8 : tensor<5x6xf32>
  }
}
func.func @pooling_gradient() {
  %x0 = stablehlo.constant dense<"0xb17f5f3ff3e3a3bfa18b36bf07fb1e3f500210c03cd2c53e6ae614bf09cedf3d67099bbd13f74e3e41b5313f852442bfbde2b53f48e1393fddfe573f431a953f629f493f8a15583fd3d09a3d87a0b6bf43490abee9fe44bf671cb6bfed53843e758c11bfa2d083bf0f8185bff76d893edaa3b73e4946a93f"> : tensor<5x6xf32>
  %y:1 = call @main(%x0) : (tensor<5x6xf32>) -> (tensor<5x6xf32>)
  %z0 = stablehlo.constant dense<"0xb17fdf3f00000000000000000000000000000000000000000000000000000000000000000000000041b5314000000000bde235400000000000000000431a1540000000008a15d83f000000000000000000000000000000000000000000000000758c91bf000000000000000000000000daa3373f49462940"> : tensor<5x6xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<5x6xf32>
  return
}

// -----

module @jit__lambda attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<4x3xf32>, %arg1: tensor<5xi32>) -> (tensor<5x3xf32> {jax.result_info = "result[0]"}, tensor<4x3xf32> {jax.result_info = "result[1]"}) {
    %c = stablehlo.constant dense<0> : tensor<i32>
    %0 = stablehlo.broadcast_in_dim %c, dims = [] : (tensor<i32>) -> tensor<5xi32>
    %1 = stablehlo.compare LT, %arg1, %0, SIGNED : (tensor<5xi32>, tensor<5xi32>) -> tensor<5xi1>
    %c_0 = stablehlo.constant dense<4> : tensor<i32>
    %2 = stablehlo.broadcast_in_dim %c_0, dims = [] : (tensor<i32>) -> tensor<5xi32>
    %3 = stablehlo.add %arg1, %2 : tensor<5xi32>
    %4 = stablehlo.select %1, %3, %arg1 : tensor<5xi1>, tensor<5xi32>
    %5 = stablehlo.broadcast_in_dim %4, dims = [0] : (tensor<5xi32>) -> tensor<5x1xi32>
    %6 = "stablehlo.gather"(%arg0, %5) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, indices_are_sorted = false, slice_sizes = array<i64: 1, 3>}> : (tensor<4x3xf32>, tensor<5x1xi32>) -> tensor<5x3xf32>
    %c_1 = stablehlo.constant dense<0> : tensor<i32>
    %7 = stablehlo.broadcast_in_dim %c_1, dims = [] : (tensor<i32>) -> tensor<5xi32>
    %8 = stablehlo.compare LT, %arg1, %7, SIGNED : (tensor<5xi32>, tensor<5xi32>) -> tensor<5xi1>
    %c_2 = stablehlo.constant dense<4> : tensor<i32>
    %9 = stablehlo.broadcast_in_dim %c_2, dims = [] : (tensor<i32>) -> tensor<5xi32>
    %10 = stablehlo.add %arg1, %9 : tensor<5xi32>
    %11 = stablehlo.select %8, %10, %arg1 : tensor<5xi1>, tensor<5xi32>
    %12 = stablehlo.broadcast_in_dim %11, dims = [0] : (tensor<5xi32>) -> tensor<5x1xi32>
    %cst = stablehlo.constant dense<1.000000e+00> : tensor<f32>
    %13 = stablehlo.broadcast_in_dim %cst, dims = [] : (tensor<f32>) -> tensor<5x3xf32>
    %14 = "stablehlo.scatter"(%arg0, %12, %13) <{indices_are_sorted = false, scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>, unique_indices = false}> ({
    ^bb0(%arg2: tensor<f32>, %arg3: tensor<f32>):
      %15 = stablehlo.add %arg2, %arg3 : tensor<f32>
      stablehlo.return %15 : tensor<f32>
    }) : (tensor<4x3xf32>, tensor<5x1xi32>, tensor<5x3xf32>) -> tensor<4x3xf32>
    return %6, %14 : tensor<5x3xf32>, tensor<4x3xf32>
  }
}
func.func @indexing() {
  %x0 = stablehlo.constant dense<"0x5afa63bc015b853f6a7db33fa138933f246117c082459d3face2ad3e8ff8d83e8511be3ebff8c33e438aa33e7cc3b7be"> : tensor<4x3xf32>
  %x1 = stablehlo.constant dense<"0x0500000004000000000000000000000000000000"> : tensor<5xi32>
  %y:2 = call @main(%x0, %x1) : (tensor<4x3xf32>, tensor<5xi32>) -> (tensor<5x3xf32>, tensor<4x3xf32>)
  %z0 = stablehlo.constant dense<"0xbff8c33e438aa33e7cc3b7bebff8c33e438aa33e7cc3b7be5afa63bc015b853f6a7db33f5afa63bc015b853f6a7db33f5afa63bc015b853f6a7db33f"> : tensor<5x3xf32>
  check.expect_almost_eq %y#0, %z0 : tensor<5x3xf32>
  %z1 = stablehlo.constant dense<"0x061c3f40c05681405adf8c40a138933f246117c082459d3face2ad3e8ff8d83e8511be3ebff8c33e438aa33e7cc3b7be"> : tensor<4x3xf32>
  check.expect_almost_eq %y#1, %z1 : tensor<4x3xf32>
  return
}

// -----

module @jit__lambda attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<4x5xf32>) -> (tensor<4x5xi64> {jax.result_info = "result[0]"}, tensor<4x2xf32> {jax.result_info = "result[1][0]"}, tensor<4x2xi32> {jax.result_info = "result[1][1]"}, tensor<4xi64> {jax.result_info = "result[2]"}) {
    %0 = call @argsort(%arg0) : (tensor<4x5xf32>) -> tensor<4x5xi64>
    %values, %indices = chlo.top_k(%arg0, k = 2) : tensor<4x5xf32> -> (tensor<4x2xf32>, tensor<4x2xi32>)
    %1 = call @argmax(%arg0) : (tensor<4x5xf32>) -> tensor<4xi64>
    return %0, %values, %indices, %1 : tensor<4x5xi64>, tensor<4x2xf32>, tensor<4x2xi32>, tensor<4xi64>
  }
  func.func private @argsort(%arg0: tensor<4x5xf32>) -> tensor<4x5xi64> {
    %0 = stablehlo.iota dim = 0 : tensor<4x5xi64>
    %1:2 = "stablehlo.sort"(%arg0, %0) <{dimension = 0 : i64, is_stable = true}> ({
    ^bb0(%arg1: tensor<f32>, %arg2: tensor<f32>, %arg3: tensor<i64>, %arg4: tensor<i64>):
      %cst = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %2 = stablehlo.compare EQ, %arg1, %cst, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %cst_0 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %3 = stablehlo.select %2, %cst_0, %arg1 : tensor<i1>, tensor<f32>
      %4 = stablehlo.compare NE, %arg1, %arg1, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %cst_1 = stablehlo.constant dense<0x7FC00000> : tensor<f32>
      %5 = stablehlo.select %4, %cst_1, %3 : tensor<i1>, tensor<f32>
      %cst_2 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %6 = stablehlo.compare EQ, %arg2, %cst_2, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %cst_3 = stablehlo.constant dense<0.000000e+00> : tensor<f32>
      %7 = stablehlo.select %6, %cst_3, %arg2 : tensor<i1>, tensor<f32>
      %8 = stablehlo.compare NE, %arg2, %arg2, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %cst_4 = stablehlo.constant dense<0x7FC00000> : tensor<f32>
      %9 = stablehlo.select %8, %cst_4, %7 : tensor<i1>, tensor<f32>
      %10 = stablehlo.compare LT, %5, %9, TOTALORDER : (tensor<f32>, tensor<f32>) -> tensor<i1>
      stablehlo.return %10 : tensor<i1>
    }) : (tensor<4x5xf32>, tensor<4x5xi64>) -> (tensor<4x5xf32>, tensor<4x5xi64>)
    return %1#1 : tensor<4x5xi64>
  }
  func.func private @argmax(%arg0: tensor<4x5xf32>) -> tensor<4xi64> {
    %0 = stablehlo.iota dim = 1 : tensor<4x5xi64>
    %cst = stablehlo.constant dense<0xFF800000> : tensor<f32>
    %c = stablehlo.constant dense<0> : tensor<i64>
    %1:2 = stablehlo.reduce(%arg0 init: %cst), (%0 init: %c) across dimensions = [1] : (tensor<4x5xf32>, tensor<4x5xi64>, tensor<f32>, tensor<i64>) -> (tensor<4xf32>, tensor<4xi64>)
     reducer(%arg1: tensor<f32>, %arg3: tensor<f32>) (%arg2: tensor<i64>, %arg4: tensor<i64>)  {
      %2 = stablehlo.compare GT, %arg1, %arg3, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %3 = stablehlo.compare NE, %arg1, %arg1, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %4 = stablehlo.or %2, %3 : tensor<i1>
      %5 = stablehlo.compare EQ, %arg1, %arg3, FLOAT : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %6 = stablehlo.compare LT, %arg2, %arg4, SIGNED : (tensor<i64>, tensor<i64>) -> tensor<i1>
      %7 = stablehlo.and %5, %6 : tensor<i1>
      %8 = stablehlo.or %4, %7 : tensor<i1>
      %9 = stablehlo.select %4, %arg1, %arg3 : tensor<i1>, tensor<f32>
      %10 = stablehlo.select %8, %arg2, %arg4 : tensor<i1>, tensor<i64>
      stablehlo.return %9, %10 : tensor<f32>, tensor<i64>
    }
    return %1#1 : tensor<4xi64>
  }
}
func.func @ordering() {
  %x0 = stablehlo.constant dense<"0xcb428a3f34d993be21f5aa3dc77f59bf27b802bf2bf53cbcc620bebf66f3993e693cd9bdabc597bfa67c19c06257033fef5c98bea2ae07bf85d271be4982e83f1afc4bbd7165b13d6758bebf02dcd23f"> : tensor<4x5xf32>
  %y:4 = call @main(%x0) : (tensor<4x5xf32>) -> (tensor<4x5xi64>, tensor<4x2xf32>, tensor<4x2xi32>, tensor<4xi64>)
  %z0 = stablehlo.constant dense<"0x02000000000000000100000000000000020000000000000003000000000000000100000000000000010000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000000030000000000000003000000000000000200000000000000020000000000000003000000000000000200000000000000010000000000000001000000000000000300000000000000"> : tensor<4x5xi64>
  check.expect_eq %y#0, %z0 : tensor<4x5xi64>
  %z1 = stablehlo.constant dense<"0xcb428a3f21f5aa3d66f3993e2bf53cbc6257033f85d271be4982e83f02dcd23f"> : tensor<4x2xf32>
  check.expect_almost_eq %y#1, %z1 : tensor<4x2xf32>
  %z2 = stablehlo.constant dense<"0x0000000002000000020000000000000001000000040000000000000004000000"> : tensor<4x2xi32>
  check.expect_eq %y#2, %z2 : tensor<4x2xi32>
  %z3 = stablehlo.constant dense<"0x0000000000000000020000000000000001000000000000000000000000000000"> : tensor<4xi64>
  check.expect_eq %y#3, %z3 : tensor<4xi64>
  return
}

// -----

module @jit__lambda attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<11xf32>) -> (tensor<11xf32> {jax.result_info = "result"}) {
    %0 = stablehlo.reduce_precision %arg0, format = e5m10 : tensor<11xf32>
    return %0 : tensor<11xf32>
  }
}
func.func @half_precision() {
  %x0 = stablehlo.constant dense<"0x00000000000000800000803f6f1283ba00ef7f4700f07f4782a8fb37ff0582380000807f0000c07f0010803f"> : tensor<11xf32>
  %y:1 = call @main(%x0) : (tensor<11xf32>) -> (tensor<11xf32>)
  %z0 = stablehlo.constant dense<"0x00000000000000800000803f002083ba00e07f470000807f00000000000082380000807f0000c07f0000803f"> : tensor<11xf32>
  check.expect_eq %y#0, %z0 : tensor<11xf32>
  return
}

// -----

module @jit_nextafter attributes {mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} {
  func.func public @main(%arg0: tensor<11xf32>, %arg1: tensor<11xf32>) -> (tensor<11xf32> {jax.result_info = "result"}) {
    %0 = chlo.next_after %arg0, %arg1 : tensor<11xf32>, tensor<11xf32> -> tensor<11xf32>
    return %0 : tensor<11xf32>
  }
}
func.func @neighbours() {
  %x0 = stablehlo.constant dense<"0x00000000000000800000803f6f1283ba00ef7f4700f07f4782a8fb37ff0582380000807f0000c07f0010803f"> : tensor<11xf32>
  %x1 = stablehlo.constant dense<"0x0010803f0000c07f0000807fff05823882a8fb3700f07f4700ef7f476f1283ba0000803f0000008000000000"> : tensor<11xf32>
  %y:1 = call @main(%x0, %x1) : (tensor<11xf32>, tensor<11xf32>) -> (tensor<11xf32>)
  %z0 = stablehlo.constant dense<"0x010000000000c07f0100803f6e1283baffee7f4700f07f4783a8fb37fe058238ffff7f7f0000c07fff0f803f"> : tensor<11xf32>
  check.expect_eq %y#0, %z0 : tensor<11xf32>
  return
}
