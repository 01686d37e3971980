// x,rate
func.func @main(%x: tensor<2xf32>, %rate: tensor<2xf32>) -> tensor<2xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i32>
  %0:2 = stablehlo.while(%i = %zero, %y = %x) : tensor<i32>, tensor<2xf32> cond {
    %end = stablehlo.constant dense<100> : tensor<i32>
    %goes_on = stablehlo.compare LT, %i, %end : (tensor<i32>, tensor<i32>) -> tensor<i1>
    stablehlo.return %goes_on : tensor<i1>
  } do {
    %one = stablehlo.constant dense<1> : tensor<i32>
    %next = stablehlo.add %i, %one : tensor<i32>
    %scaled = stablehlo.multiply %y, %rate : tensor<2xf32>
    %bent = stablehlo.tanh %scaled : tensor<2xf32>
    stablehlo.return %next, %bent : tensor<i32>, tensor<2xf32>
  }
  return %0#1 : tensor<2xf32>
}
