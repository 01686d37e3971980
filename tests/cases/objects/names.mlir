// Names that would break generated source, and types that C lacks.
func.func @main(
    %arg0: tensor<2xi4> loc("*/ #error \0A\\"), %arg1: tensor<2xbf16> loc("größe??/"),
    %arg2: tensor<0xf32> loc("a.b"), %arg3: tensor<complex<f32>> loc("A/B"), %arg4: tensor<2xi1> loc("名前"))
    -> (tensor<2xi4>, tensor<2xbf16>, tensor<0xf32>, tensor<complex<f32>>, tensor<2xi1>) {
  %0 = stablehlo.negate %arg0 : tensor<2xi4>
  %1 = stablehlo.negate %arg1 : tensor<2xbf16>
  %3 = stablehlo.multiply %arg3, %arg3 : tensor<complex<f32>>
  %4 = stablehlo.not %arg4 : tensor<2xi1>
  return %0, %1, %arg2, %3, %4 : tensor<2xi4>, tensor<2xbf16>, tensor<0xf32>, tensor<complex<f32>>, tensor<2xi1>
}
