// stablehlo
func.func @main() {
  "func.call"() {callee = "spread"} : () -> ()
  return
}
func.func private @spread() {
  "tf_device.replicate"() : () -> ()
  return
}
