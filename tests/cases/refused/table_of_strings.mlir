// stablehlo
func.func @main() -> tensor<i64> {
  %table = "tf.HashTableV2"() {key_dtype = !tf_type.string, value_dtype = i64, shared_name = "words"} : () -> tensor<!tf_type.resource>
  %size = "tf.LookupTableSizeV2"(%table) : (tensor<!tf_type.resource>) -> tensor<i64>
  return %size : tensor<i64>
}
