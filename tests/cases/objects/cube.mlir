// The sizes of %a and %same are one symbol, that of %b may not be greater, and the last result has
// the product of three sizes. Two of the symbols' names differ only in case.
func.func @main(%a: tensor<?xf32>, %same: tensor<?xf32>, %b: tensor<?xf32>, %B: tensor<?xf32>)
    -> (tensor<?xf32>, tensor<?xf32>, tensor<?x?x?xf32>) {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %sum = stablehlo.add %a, %same : tensor<?xf32>
  %updated = stablehlo.dynamic_update_slice %sum, %b, %zero : (tensor<?xf32>, tensor<?xf32>, tensor<i32>) -> tensor<?xf32>
  %none = stablehlo.constant dense<0.0> : tensor<f32>
  %pairs = "stablehlo.reduce_window"(%B, %none) ({
  ^bb0(%p: tensor<f32>, %q: tensor<f32>):
    %r = stablehlo.add %p, %q : tensor<f32>
    stablehlo.return %r : tensor<f32>
  }) {window_dimensions = array<i64: 2>, window_strides = array<i64: 2>} : (tensor<?xf32>, tensor<f32>) -> tensor<?xf32>
  %square = stablehlo.dot_general %a, %b, contracting_dims = [] x [] : (tensor<?xf32>, tensor<?xf32>) -> tensor<?x?xf32>
  %cube = stablehlo.dot_general %square, %B, contracting_dims = [] x [] : (tensor<?x?xf32>, tensor<?xf32>) -> tensor<?x?x?xf32>
  return %updated, %pairs, %cube : tensor<?xf32>, tensor<?xf32>, tensor<?x?x?xf32>
}
