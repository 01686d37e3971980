func.func @main(%x: tensor<40000xf32>, %i: tensor<i64>) -> tensor<40000xf32> {
  %zero = stablehlo.constant dense<0> : tensor<i64>
  %holds = stablehlo.compare GE, %i, %zero : (tensor<i64>, tensor<i64>) -> tensor<i1>
  %half = stablehlo.constant dense<0.5> : tensor<f64>
  stablehlo.composite "hlolift.check" %holds, %i, %half {
    composite_attributes = {message = "{} is not {{100%s}} \"right\" ??/ */ {}"}, decomposition = @nothing
  } : (tensor<i1>, tensor<i64>, tensor<f64>) -> ()
  %y = stablehlo.multiply %x, %x : tensor<40000xf32>
  %z = stablehlo.tanh %y : tensor<40000xf32>
  return %z : tensor<40000xf32>
}

func.func private @nothing(%holds: tensor<i1>, %i: tensor<i64>, %half: tensor<f64>) {
  return
}
