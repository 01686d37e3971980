// stablehlo
func.func @main() {
  "tfl.call_once"() {session_init_function = "init"} : () -> ()
  return
}
func.func private @init() {
  "stablehlo.after_al"() : () -> ()
  return
}
