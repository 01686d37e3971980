// --cpu x86-64-v3
// update [4, 8]
func.func @main(%a: tensor<16x16xf32> {tf.aliasing_output = 0 : i32}, %b: tensor<4x8xf32>, %i: tensor<i32>) -> (tensor<16x16xf32>) {
  %y = stablehlo.dynamic_update_slice %a, %b, %i, %i : (tensor<16x16xf32>, tensor<4x8xf32>, tensor<i32>, tensor<i32>) -> tensor<16x16xf32>
  return %y : tensor<16x16xf32>
}
