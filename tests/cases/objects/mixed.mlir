// One of each kind of kernel, at sizes that leave remainders. The first input is a weight.
func.func @main(%w: tensor<70x37xi8>, %q: tensor<13x70xi8>, %x: tensor<13x37xf32>, %d: tensor<13x37xf64>)
    -> (tensor<13x37xi32>, tensor<13x13xf32>, tensor<13xf32>, tensor<13x37xf64>, tensor<13x37xf32>, tensor<13x37xf16>, tensor<13x37xi32>) {
  %0 = stablehlo.dot %q, %w : (tensor<13x70xi8>, tensor<70x37xi8>) -> tensor<13x37xi32>
  %1 = stablehlo.dot_general %x, %x, contracting_dims = [1] x [1] : (tensor<13x37xf32>, tensor<13x37xf32>) -> tensor<13x13xf32>
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %e = stablehlo.exponential %x : tensor<13x37xf32>
  %2 = stablehlo.reduce(%e init: %zero) applies stablehlo.add across dimensions = [1] : (tensor<13x37xf32>, tensor<f32>) -> tensor<13xf32>
  %3 = stablehlo.sine %d : tensor<13x37xf64>
  %4 = "stablehlo.sort"(%x) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %less = stablehlo.compare LT, %a, %b : (tensor<f32>, tensor<f32>) -> tensor<i1>
    stablehlo.return %less : tensor<i1>
  }) {dimension = 1 : i64, is_stable = true} : (tensor<13x37xf32>) -> tensor<13x37xf32>
  %5 = stablehlo.convert %x : (tensor<13x37xf32>) -> tensor<13x37xf16>
  %i = stablehlo.convert %d : (tensor<13x37xf64>) -> tensor<13x37xi32>
  %6 = stablehlo.divide %0, %i : tensor<13x37xi32>
  return %0, %1, %2, %3, %4, %5, %6 : tensor<13x37xi32>, tensor<13x13xf32>, tensor<13xf32>, tensor<13x37xf64>, tensor<13x37xf32>, tensor<13x37xf16>, tensor<13x37xi32>
}
