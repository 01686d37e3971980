// int8: weight-only dynamic-range int8
// A table of embeddings, a product in a loop, and one in bf16.
func.func @main(%x: tensor<4xf32>, %table: tensor<64x16xf32>, %w: tensor<16x16xf32>, %v: tensor<16x3xf32>) -> tensor<4x3xf32> {
  %size = stablehlo.constant dense<63.0> : tensor<4xf32>
  %spread = stablehlo.multiply %x, %size : tensor<4xf32>
  %rows = stablehlo.convert %spread : (tensor<4xf32>) -> tensor<4xi32>
  %0 = "stablehlo.gather"(%table, %rows) <{dimension_numbers = #stablehlo.gather<offset_dims = [1], collapsed_slice_dims = [0], start_index_map = [0], index_vector_dim = 1>, slice_sizes = array<i64: 1, 16>}> : (tensor<64x16xf32>, tensor<4xi32>) -> tensor<4x16xf32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %1:3 = stablehlo.while(%i = %zero, %state = %0, %carried = %w) : tensor<i32>, tensor<4x16xf32>, tensor<16x16xf32>
  cond {
    %two = stablehlo.constant dense<2> : tensor<i32>
    %more = stablehlo.compare LT, %i, %two : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %more : tensor<i1>
  } do {
    %one = stablehlo.constant dense<1> : tensor<i32>
    %next = stablehlo.add %i, %one : tensor<i32>
    %product = stablehlo.dot %state, %carried : (tensor<4x16xf32>, tensor<16x16xf32>) -> tensor<4x16xf32>
    stablehlo.return %next, %product, %carried : tensor<i32>, tensor<4x16xf32>, tensor<16x16xf32>
  }
  %2 = stablehlo.convert %1#1 : (tensor<4x16xf32>) -> tensor<4x16xbf16>
  %3 = stablehlo.convert %v : (tensor<16x3xf32>) -> tensor<16x3xbf16>
  %4 = stablehlo.dot %2, %3 : (tensor<4x16xbf16>, tensor<16x3xbf16>) -> tensor<4x3xbf16>
  %5 = stablehlo.convert %4 : (tensor<4x3xbf16>) -> tensor<4x3xf32>
  return %5 : tensor<4x3xf32>
}
