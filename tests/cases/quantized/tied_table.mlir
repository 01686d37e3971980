// int8: weight-only int8 int8
func.func @main(%x: tensor<5xf32>, %table: tensor<96x64xf32>, %w: tensor<64x64xf32>) -> tensor<5x96xf32> {
  %rows = stablehlo.constant dense<90.0> : tensor<5xf32>
  %size = stablehlo.abs %x : tensor<5xf32>
  %place = stablehlo.multiply %size, %rows : tensor<5xf32>
  %ids = stablehlo.convert %place : (tensor<5xf32>) -> tensor<5xi32>
  %h = "stablehlo.gather"(%table, %ids) {dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 64>} : (tensor<96x64xf32>, tensor<5xi32>) -> tensor<5x64xf32>
  %mixed = stablehlo.dot %h, %w : (tensor<5x64xf32>, tensor<64x64xf32>) -> tensor<5x64xf32>
  %head = stablehlo.transpose %table, dims = [1, 0] : (tensor<96x64xf32>) -> tensor<64x96xf32>
  %y = stablehlo.dot %mixed, %head : (tensor<5x64xf32>, tensor<64x96xf32>) -> tensor<5x96xf32>
  return %y : tensor<5x96xf32>
}
