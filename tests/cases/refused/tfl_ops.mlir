// stablehlo
func.func @main(%x: tensor<3xf32>) -> tensor<?xf32> {
  %0 = "tfl.custom"(%x) {custom_code = "FlexErf", custom_option = #tfl<const_bytes : "0x00">} : (tensor<3xf32>) -> tensor<3xf32>
  %1:2 = "tfl.embedding_lookup_sparse"(%0) : (tensor<3xf32>) -> (tensor<?xf32>, tensor<3xi32>)
  return %1#0 : tensor<?xf32>
}
