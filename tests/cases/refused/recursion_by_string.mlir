// stablehlo
func.func @main() {
  "func.call"() {callee = "main"} : () -> ()
  return
}
