// The second anchor is the first with a better score, and the fourth scores too low.
func.func @detection() {
  %changes = stablehlo.constant dense<[[[0.0, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 0.0], [10.0, 0.0, 0.0, 0.0], [0.0, 0.0, 0.0, 0.0]]]> : tensor<1x4x4xf32>
  %scores = stablehlo.constant dense<[[[0.75, 0.0], [0.0, 0.875], [0.5, 0.25], [0.25, 0.25]]]> : tensor<1x4x2xf32>
  %anchors = stablehlo.constant dense<[[1.0, 1.0, 2.0, 2.0], [1.0, 1.0, 2.0, 2.0], [5.0, 5.0, 2.0, 4.0], [20.0, 20.0, 2.0, 2.0]]> : tensor<4x4xf32>
  %y:4 = "tfl.custom"(%changes, %scores, %anchors) <{custom_code = "TFLite_Detection_PostProcess", custom_option = #tfl<const_bytes : "0x6D61785F646574656374696F6E73006D61785F636C61737365735F7065725F646574656374696F6E006E6D735F73636F72655F7468726573686F6C64006E6D735F696F755F7468726573686F6C64006E756D5F636C617373657300795F7363616C6500785F7363616C6500685F7363616C6500775F7363616C650009116E7E4257320F20290000000C00000001000000090000000000A04001000000030000000000003F0000003F020000000000A040000020410A0000000E06060E0E060E0E062D2601">}> : (tensor<1x4x4xf32>, tensor<1x4x2xf32>, tensor<4x4xf32>) -> (tensor<1x3x4xf32>, tensor<1x3xf32>, tensor<1x3xf32>, tensor<1xf32>)
  check.expect_almost_eq_const %y#0, dense<[[[0.0, 0.0, 2.0, 2.0], [6.0, 3.0, 8.0, 7.0], [0.0, 0.0, 0.0, 0.0]]]> : tensor<1x3x4xf32>
  check.expect_eq_const %y#1, dense<[[1.0, 0.0, 0.0]]> : tensor<1x3xf32>
  check.expect_eq_const %y#2, dense<[[0.875, 0.5, 0.0]]> : tensor<1x3xf32>
  check.expect_eq_const %y#3, dense<2.0> : tensor<1xf32>
  return
}

// LiteRT's own tables always hold strings, so it cannot record this. The second filling is ignored.
func.func @table() {
  %table = "tfl.hashtable"() <{table_id = 7 : i32, key_dtype = i64, value_dtype = i64}> : () -> tensor<1x!tf_type.resource>
  %keys = stablehlo.constant dense<[40, -2, 9]> : tensor<3xi64>
  %values = stablehlo.constant dense<[1, 2, 3]> : tensor<3xi64>
  "tfl.hashtable_import"(%table, %keys, %values) : (tensor<1x!tf_type.resource>, tensor<3xi64>, tensor<3xi64>) -> ()
  "tfl.hashtable_import"(%table, %values, %keys) : (tensor<1x!tf_type.resource>, tensor<3xi64>, tensor<3xi64>) -> ()
  %wanted = stablehlo.constant dense<[9, 1, 40, 41]> : tensor<4xi64>
  %default = stablehlo.constant dense<-1> : tensor<1xi64>
  %found = "tfl.hashtable_find"(%table, %wanted, %default) : (tensor<1x!tf_type.resource>, tensor<4xi64>, tensor<1xi64>) -> tensor<4xi64>
  check.expect_eq_const %found, dense<[3, -1, 1, -1]> : tensor<4xi64>
  %size = "tfl.hashtable_size"(%table) : (tensor<1x!tf_type.resource>) -> tensor<1xi64>
  check.expect_eq_const %size, dense<3> : tensor<1xi64>
  return
}
