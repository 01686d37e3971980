// stablehlo
// %x is captured. %shape is not carried, and is still a constant inside the loop.
func.func @main(%x: tensor<3xf32>, %limit: tensor<i32>) -> tensor<3xf32> {
  %size = stablehlo.get_dimension_size %x, dim = 0 : (tensor<3xf32>) -> tensor<i32>
  %sizes = stablehlo.reshape %size : (tensor<i32>) -> tensor<1xi32>
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %one = stablehlo.constant dense<1> : tensor<i32>
  %r:3 = stablehlo.while(%i = %zero, %shape = %sizes, %sum = %x) : tensor<i32>, tensor<1xi32>, tensor<3xf32>
  cond {
    %go = stablehlo.compare LT, %i, %limit : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %go : tensor<i1>
  } do {
    %ramp = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<1xi32>) -> tensor<?xf32>
    %step = stablehlo.multiply %ramp, %x : (tensor<?xf32>, tensor<3xf32>) -> tensor<3xf32>
    %next = stablehlo.add %sum, %step : tensor<3xf32>
    %j = stablehlo.add %i, %one : tensor<i32>
    stablehlo.return %j, %shape, %next : tensor<i32>, tensor<1xi32>, tensor<3xf32>
  }
  return %r#2 : tensor<3xf32>
}
