// stablehlo
func.func @main() -> tensor<64xf32> {
  %0 = stablehlo.constant dense_resource<__elided__> : tensor<64xf32>
  return %0 : tensor<64xf32>
}
