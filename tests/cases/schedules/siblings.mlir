// --cpu x86-64-v3
// kernel 0: divide remainder
func.func @main(%x: tensor<4096xi32>, %y: tensor<4096xi32>) -> (tensor<4096xi32>, tensor<4096xi32>) {
  %0 = stablehlo.divide %x, %y : tensor<4096xi32>
  %1 = stablehlo.remainder %x, %y : tensor<4096xi32>
  return %0, %1 : tensor<4096xi32>, tensor<4096xi32>
}
