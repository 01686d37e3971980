// --cpu x86-64-v3
// network of 64
func.func @main(%a: tensor<40xi32>) -> (tensor<40xi32>) {
  %y = "stablehlo.sort"(%a) <{dimension = 0 : i64}> ({
  ^bb0(%p: tensor<i32>, %q: tensor<i32>):
    %r = stablehlo.compare LT, %p, %q : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %r : tensor<i1>
  }) : (tensor<40xi32>) -> tensor<40xi32>
  return %y : tensor<40xi32>
}
