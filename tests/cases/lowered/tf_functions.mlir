// stablehlo
// A function as a reducer, and a branch that a constant chooses.
func.func @main(%x: tensor<2x3xf32>) -> tensor<*xf32> {
  %one = "tf.Const"() {value = dense<1.0> : tensor<f32>} : () -> tensor<f32>
  %0 = "tf.XlaReduce"(%x, %one) {dimensions_to_reduce = [1], reducer = @product} : (tensor<2x3xf32>, tensor<f32>) -> tensor<*xf32>
  %1 = "tf.If"(%one, %0, %0) {then_branch = @product, else_branch = @quotient} : (tensor<f32>, tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %1 : tensor<*xf32>
}
func.func private @product(%a: tensor<*xf32>, %b: tensor<*xf32>) -> tensor<*xf32> {
  %0 = "tf.Mul"(%a, %b) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}
func.func private @quotient(%a: tensor<*xf32>, %b: tensor<*xf32>) -> tensor<*xf32> {
  %0 = "tf.RealDiv"(%a, %b) : (tensor<*xf32>, tensor<*xf32>) -> tensor<*xf32>
  return %0 : tensor<*xf32>
}
