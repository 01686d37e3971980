// --cpu x86-64-v3
// top-k
func.func @main(%a: tensor<51xi32>) -> (tensor<3xi32>, tensor<3xi32>) {
  %y:2 = chlo.top_k(%a, k = 3) : tensor<51xi32> -> (tensor<3xi32>, tensor<3xi32>)
  return %y#0, %y#1 : tensor<3xi32>, tensor<3xi32>
}
