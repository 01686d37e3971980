// stablehlo
func.func @main() {
  call @again() : () -> ()
  return
}
func.func private @again() {
  call @main() : () -> ()
  return
}
