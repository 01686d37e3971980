func.func @main() -> (tensor<4xi64> {tf_saved_model.index_path = ["random/bits"]}) {
  %shape = stablehlo.constant dense<4> : tensor<1xi32>
  %bits = "tf.NonDeterministicInts"(%shape) : (tensor<1xi32>) -> tensor<4xi64>
  return %bits : tensor<4xi64>
}
