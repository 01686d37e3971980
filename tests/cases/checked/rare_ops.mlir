func.func @scan_backwards() {
  %x = stablehlo.constant dense<[[1, 2, 3], [10, 20, 30]]> : tensor<2x3xi32>
  %start = stablehlo.constant dense<[100, 0]> : tensor<2xi32>
  %sums, %total = chlo.scan (%x) inits (%start) dimension = 1 attributes {is_reverse = true} {
  ^bb0(%column: tensor<2xi32>, %sum: tensor<2xi32>):
    %next = stablehlo.add %column, %sum : tensor<2xi32>
    stablehlo.return %sum, %next : tensor<2xi32>, tensor<2xi32>
  } : (tensor<2x3xi32>, tensor<2xi32>) -> (tensor<2x3xi32>, tensor<2xi32>)
  check.expect_eq_const %sums, dense<[[105, 103, 100], [50, 30, 0]]> : tensor<2x3xi32>
  check.expect_eq_const %total, dense<[106, 60]> : tensor<2xi32>
  return
}

func.func @broadcasting() {
  %x = stablehlo.constant dense<[[1, 2, 3]]> : tensor<1x3xi32>
  %y = stablehlo.constant dense<[10, 20]> : tensor<2xi32>
  %z = chlo.broadcast_subtract %y, %x {broadcast_dimensions = array<i64: 0>} : (tensor<2xi32>, tensor<1x3xi32>) -> tensor<2x3xi32>
  check.expect_eq_const %z, dense<[[9, 8, 7], [19, 18, 17]]> : tensor<2x3xi32>
  return
}

func.func @high_halves() {
  %x = stablehlo.constant dense<[-1, -9223372036854775808, 6148914691236517205]> : tensor<3xi64>
  %y = stablehlo.constant dense<[1, -9223372036854775808, -7]> : tensor<3xi64>
  %z = chlo.mulhi %x, %y : tensor<3xi64>, tensor<3xi64> -> tensor<3xi64>
  check.expect_eq_const %z, dense<[-1, 4611686018427387904, -3]> : tensor<3xi64>
  return
}

func.func @trace_and_smallest() {
  %x = stablehlo.constant dense<[[4, -2], [3, 5]]> : tensor<2x2xi32>
  %trace = stablehlo.unary_einsum %x, config = "aa->" : (tensor<2x2xi32>) -> tensor<i32>
  check.expect_eq_const %trace, dense<9> : tensor<i32>
  %least, %at = mhlo.topk(%x, k = 1, largest = false) : tensor<2x2xi32> -> (tensor<2x1xi32>, tensor<2x1xi32>)
  check.expect_eq_const %least, dense<[[-2], [3]]> : tensor<2x1xi32>
  check.expect_eq_const %at, dense<[[1], [0]]> : tensor<2x1xi32>
  return
}

func.func @promoted_sum() {
  %x = stablehlo.constant dense<[100, 100, 100]> : tensor<3xi8>
  %zero = stablehlo.constant dense<0> : tensor<i8>
  %sum = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<3xi8>, tensor<i8>) -> tensor<i32>
  check.expect_eq_const %sum, dense<300> : tensor<i32>
  return
}

// Real values: x = [[1, -2], [3, 0]] and two groups with the kernels [1, 2] and [-1, 3].
func.func @both_zero_points_in_groups() {
  %x = stablehlo.constant() {value = dense<[[[6, 3], [8, 5]]]> : tensor<1x2x2xi8>} : () -> tensor<1x2x2x!quant.uniform<i8:f32, 1.0:5>>
  %w = stablehlo.constant() {value = dense<[[[-6, 1]], [[-5, 5]]]> : tensor<2x1x2xi8>} : () -> tensor<2x1x2x!quant.uniform<i8:f32:2, {1.0:-7, 1.0:2}>>
  %y = stablehlo.convolution(%x, %w) dim_numbers = [b, 0, f]x[0, i, o]->[b, 0, f], window = {pad = [[1, 0]]}
    {batch_group_count = 1 : i64, feature_group_count = 2 : i64}
    : (tensor<1x2x2x!quant.uniform<i8:f32, 1.0:5>>, tensor<2x1x2x!quant.uniform<i8:f32:2, {1.0:-7, 1.0:2}>>) -> tensor<1x2x2x!quant.uniform<i32:f32, 1.0>>
  %sums = stablehlo.bitcast_convert %y : (tensor<1x2x2x!quant.uniform<i32:f32, 1.0>>) -> tensor<1x2x2xi32>
  check.expect_eq_const %sums, dense<[[[2, -6], [7, 2]]]> : tensor<1x2x2xi32>
  return
}

// The tolerances are five standard errors.
func.func @moments_of_samples() {
  %shape = stablehlo.constant dense<10000> : tensor<1xi64>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %one = stablehlo.constant dense<1.0> : tensor<f32>
  %three = stablehlo.constant dense<3.0> : tensor<f32>
  %uniform = stablehlo.rng %one, %three, %shape, distribution = UNIFORM : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<10000xf32>
  %sum = stablehlo.reduce(%uniform init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<10000xf32>, tensor<f32>) -> tensor<f32>
  check.expect_almost_eq_const %sum, dense<20000.0> : tensor<f32> {tolerance = 290.0 : f64}
  %normal = stablehlo.rng %one, %three, %shape, distribution = NORMAL : (tensor<f32>, tensor<f32>, tensor<1xi64>) -> tensor<10000xf32>
  %squares = stablehlo.dot %normal, %normal : (tensor<10000xf32>, tensor<10000xf32>) -> tensor<f32>
  check.expect_almost_eq_const %squares, dense<100000.0> : tensor<f32> {tolerance = 7000.0 : f64}
  return
}

func.func @biases_add_exactly() {
  %x = stablehlo.constant() {value = dense<[16777217, 2147483647, -2147483647]> : tensor<3xi32>} : () -> tensor<3x!quant.uniform<i32:f32, 0.3>>
  %y = stablehlo.constant() {value = dense<[2, 1, -5]> : tensor<3xi32>} : () -> tensor<3x!quant.uniform<i32:f32, 0.3>>
  %z = stablehlo.add %x, %y : tensor<3x!quant.uniform<i32:f32, 0.3>>
  %sums = stablehlo.bitcast_convert %z : (tensor<3x!quant.uniform<i32:f32, 0.3>>) -> tensor<3xi32>
  check.expect_eq_const %sums, dense<[16777219, 2147483647, -2147483648]> : tensor<3xi32>
  return
}

func.func @a_sink_changes_nothing() {
  %0 = stablehlo.iota dim = 0 : tensor<2xi32>
  stablehlo.custom_call @dce_sink(%0) {has_side_effect = true} : (tensor<2xi32>) -> ()
  check.expect_eq_const %0, dense<[0, 1]> : tensor<2xi32>
  return
}

// The second pivot is zero, and becomes epsilon times the largest element.
func.func @a_singular_system_is_perturbed() {
  %zeros = stablehlo.constant dense<0.0> : tensor<2xf32>
  %diagonal = stablehlo.constant dense<[2.0, 0.0]> : tensor<2xf32>
  %b = stablehlo.constant dense<1.0> : tensor<2x1xf32>
  %x = stablehlo.custom_call @tridiagonal_solve_perturbed_ffi(%zeros, %diagonal, %zeros, %b) : (tensor<2xf32>, tensor<2xf32>, tensor<2xf32>, tensor<2x1xf32>) -> tensor<2x1xf32>
  check.expect_eq_const %x, dense<[[0.5], [4194304.0]]> : tensor<2x1xf32>
  return
}

// As in Annex G of the C standard.
func.func @zeros_survive_an_infinite_angle() {
  %z = stablehlo.constant dense<(0.0, 0x7F800000)> : tensor<complex<f32>>
  %sinh = chlo.sinh %z : tensor<complex<f32>> -> tensor<complex<f32>>
  %cosh = chlo.cosh %z : tensor<complex<f32>> -> tensor<complex<f32>>
  check.expect_eq_const %sinh, dense<(0.0, 0x7FC00000)> : tensor<complex<f32>>
  check.expect_eq_const %cosh, dense<(0x7FC00000, 0.0)> : tensor<complex<f32>>
  return
}
