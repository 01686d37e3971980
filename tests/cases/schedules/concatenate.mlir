// --cpu x86-64-v3
// at 16: [24]
func.func @main(%a: tensor<16xf32>, %b: tensor<24xf32>) -> (tensor<40xf32>) {
  %y = stablehlo.concatenate %a, %b, dim = 0 : (tensor<16xf32>, tensor<24xf32>) -> tensor<40xf32>
  return %y : tensor<40xf32>
}
