// --cpu x86-64-v3
// in compensated blocks
func.func @main(%a: tensor<2048x8xf32>) -> (tensor<2048x8xf32>) {
  %zero = stablehlo.constant dense<0.0> : tensor<f32>
  %y = "stablehlo.reduce_window"(%a, %zero) <{window_dimensions = array<i64: 2048, 1>, padding = dense<[[2047, 0], [0, 0]]> : tensor<2x2xi64>}> ({
  ^bb0(%p: tensor<f32>, %q: tensor<f32>):
    %r = stablehlo.add %p, %q : tensor<f32>
    stablehlo.return %r : tensor<f32>
  }) : (tensor<2048x8xf32>, tensor<f32>) -> tensor<2048x8xf32>
  return %y : tensor<2048x8xf32>
}
