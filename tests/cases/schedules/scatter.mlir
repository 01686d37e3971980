// --cpu x86-64-v3
// scatter, lanes along 1
func.func @main(%a: tensor<9x8xf32> {tf.aliasing_output = 0 : i32}, %i: tensor<5x1xi32>, %b: tensor<5x8xf32>) -> (tensor<9x8xf32>) {
  %y = "stablehlo.scatter"(%a, %i, %b) <{scatter_dimension_numbers = #stablehlo.scatter<update_window_dims = [1], inserted_window_dims = [0], scatter_dims_to_operand_dims = [0], index_vector_dim = 1>}> ({
  ^bb0(%p: tensor<f32>, %q: tensor<f32>):
    %r = stablehlo.add %p, %q : tensor<f32>
    stablehlo.return %r : tensor<f32>
  }) : (tensor<9x8xf32>, tensor<5x1xi32>, tensor<5x8xf32>) -> tensor<9x8xf32>
  return %y : tensor<9x8xf32>
}
