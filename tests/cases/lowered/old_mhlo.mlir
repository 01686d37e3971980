// stablehlo
!matrix = tensor<2x3xf32>
#axes = dense<1> : tensor<1xi64>
func @main(%x: !matrix) -> tensor<2xf32> {
  %zero = mhlo.constant dense<"0x00000000"> : tensor<f32>
  %ones = "mhlo.constant"() {value = dense_resource<ones> : !matrix} : () -> !matrix
  %big = "mhlo.compare"(%x, %ones) {comparison_direction = "GT"} : (!matrix, !matrix) -> tensor<2x3xi1> loc("f.py":1:2)
  %kept = "mhlo.map"(%big, %x) ({
  ^bb0(%keep: tensor<i1>, %value: tensor<f32>):
    %0 = mhlo.select %keep, %value, %zero : tensor<i1>, tensor<f32>
    mhlo.return %0 : tensor<f32>
  }) {dimensions = dense<[0, 1]> : tensor<2xi64>} : (tensor<2x3xi1>, !matrix) -> !matrix
  %sum = "mhlo.reduce"(%kept, %zero) ({
  ^bb0(%a: tensor<f32>, %b: tensor<f32>):
    %0 = mhlo.add %a, %b : tensor<f32>
    "mhlo.return"(%0) : (tensor<f32>) -> ()
  }) {dimensions = #axes} : (!matrix, tensor<f32>) -> tensor<2xf32>
  return %sum : tensor<2xf32>
}
{-# dialect_resources: { builtin: { ones: "0x040000000000803F0000803F0000803F0000803F0000803F0000803F" } } #-}
