//! One compiled model for every size: what it takes, what it refuses, and the memory that it keeps.

use hlolift::{Compiled, ElementType, Model, Options, Tensor, Type};

use crate::compiled::{changed, trials_of};

trials_of!(
    sizes_that_an_op_equates_become_one,
    a_size_of_one_still_broadcasts,
    a_contradiction_names_the_symbol_and_both_arguments,
    a_slice_bounds_its_size,
    a_reshape_makes_a_size_a_multiple,
    an_op_that_needs_a_number_gets_a_version_for_each,
    sizes_cannot_overflow_into_a_small_buffer,
    variables_take_any_batch,
);

/// Its scratch memory grows with the square of its size.
pub const OUTER_PRODUCT: &str = "func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
    %all = stablehlo.dot_general %x, %x, contracting_dims = [] x [] : (tensor<?xf32>, tensor<?xf32>) -> tensor<?x?xf32>
    %y = stablehlo.dot_general %all, %x, contracting_dims = [1] x [0] : (tensor<?x?xf32>, tensor<?xf32>) -> tensor<?xf32>
    return %y : tensor<?xf32>
}";

fn compile(text: &str) -> Compiled {
    Model::from_text(text)
        .unwrap()
        .compile(&changed!(Options::default(); threads: Some(1)))
        .unwrap()
}

fn counting(len: usize) -> Tensor {
    Tensor::from_slice(&[len], &Vec::from_iter((0..len).map(|x| x as f32))).unwrap()
}

fn call(compiled: &Compiled, arguments: &[Tensor]) -> Result<Vec<f32>, String> {
    let mut instance = compiled.instance().unwrap();
    let results = instance.call(arguments).map_err(|error| error.to_string())?;
    Ok(results[0].as_slice().unwrap().to_vec())
}

fn sum_of_two(op: &str) -> Compiled {
    compile(&format!(
        "func.func @main(%x: tensor<?xf32>, %y: tensor<?xf32>) -> tensor<?xf32> {{
           %z = \"{op}\"(%x, %y) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
           return %z : tensor<?xf32>
         }}"
    ))
}

fn sizes_that_an_op_equates_become_one() {
    let compiled = sum_of_two("stablehlo.add");
    assert_eq!(compiled.open_sizes(), [("x_0", 0..=i32::MAX as usize)]);
    assert_eq!(call(&compiled, &[counting(3), counting(3)]).unwrap(), [0.0, 2.0, 4.0]);
    assert_eq!(call(&compiled, &[counting(0), counting(0)]).unwrap(), [0f32; 0]);
}

fn a_size_of_one_still_broadcasts() {
    let (mut instance, five) =
        (sum_of_two("tf.AddV2").instance().unwrap(), Tensor::from_slice(&[1], &[5f32]).unwrap());
    let calls = [
        ([counting(2), five.clone()], [5.0, 6.0]),
        ([counting(2), counting(2)], [0.0, 2.0]),
        ([five, counting(2)], [5.0, 6.0]),
    ];
    for (arguments, expected) in calls {
        assert_eq!(instance.call(&arguments).unwrap()[0].as_slice::<f32>().unwrap(), expected);
    }
}

fn a_contradiction_names_the_symbol_and_both_arguments() {
    for op in ["stablehlo.add", "tf.AddV2"] {
        let error = call(&sum_of_two(op), &[counting(3), counting(4)]).unwrap_err();
        let sources = "`x_0` is 3 by axis 0 of arg0 (`x`) and `y_0` is 4 by axis 0 of arg1 (`y`)";
        assert!(error.contains(sources), "{error}");
    }
}

fn a_slice_bounds_its_size() {
    let compiled = compile(
        "func.func @main(%x: tensor<?xf32>) -> tensor<2xf32> {
           %y = stablehlo.slice %x [3:5] : (tensor<?xf32>) -> tensor<2xf32>
           return %y : tensor<2xf32>
         }",
    );
    assert_eq!(*compiled.open_sizes()[0].1.start(), 5);
    assert_eq!(call(&compiled, &[counting(9)]).unwrap(), [3.0, 4.0]);
    let error = call(&compiled, &[counting(4)]).unwrap_err();
    assert!(error.contains("expected a range within 0:4"), "{error}");
}

fn a_reshape_makes_a_size_a_multiple() {
    let compiled = compile(
        r#"func.func @main(%x: tensor<?xf32>) -> tensor<?xf32> {
             %shape = "tf.Const"() {value = dense<[-1, 3]> : tensor<2xi32>} : () -> tensor<2xi32>
             %rows = "tf.Reshape"(%x, %shape) : (tensor<?xf32>, tensor<2xi32>) -> tensor<?x3xf32>
             %axis = "tf.Const"() {value = dense<1> : tensor<1xi32>} : () -> tensor<1xi32>
             %sums = "tf.Sum"(%rows, %axis) : (tensor<?x3xf32>, tensor<1xi32>) -> tensor<?xf32>
             return %sums : tensor<?xf32>
           }"#,
    );
    assert_eq!(compiled.open_sizes().len(), 1);
    assert_eq!(call(&compiled, &[counting(6)]).unwrap(), [3.0, 12.0]);
    let error = call(&compiled, &[counting(7)]).unwrap_err();
    assert!(error.contains("tf.Reshape") && error.contains('7'), "{error}");
}

fn an_op_that_needs_a_number_gets_a_version_for_each() {
    let compiled = compile(
        "func.func @main(%x: tensor<?x1x1xf32>, %y: tensor<?xf32>) -> (tensor<?x1x1xf32>, tensor<?xf32>) {
           %roots = stablehlo.cholesky %x, lower = true : tensor<?x1x1xf32>
           return %roots, %y : tensor<?x1x1xf32>, tensor<?xf32>
         }",
    );
    assert_eq!(Vec::from_iter(compiled.open_sizes().iter().map(|size| size.0)), ["y_0"]);
    for len in [1, 3, 1] {
        let squares = Tensor::from_slice(&[len, 1, 1], &vec![4f32; len]).unwrap();
        assert_eq!(call(&compiled, &[squares, counting(len + 1)]).unwrap(), vec![2.0; len]);
    }
}

/// The argument has no elements, and the products of its sizes wrap around to zero.
fn sizes_cannot_overflow_into_a_small_buffer() {
    let compiled = compile(
        r#"func.func @main(%x: tensor<?x?x?xf32>) -> tensor<?x?xf32> {
             %zero = stablehlo.constant dense<0.0> : tensor<f32>
             %sums = stablehlo.reduce(%x init: %zero) applies stablehlo.add across dimensions = [0] : (tensor<?x?x?xf32>, tensor<f32>) -> tensor<?x?xf32>
             %all = stablehlo.dot_general %sums, %sums, contracting_dims = [] x [] : (tensor<?x?xf32>, tensor<?x?xf32>) -> tensor<?x?x?x?xf32>
             %y = stablehlo.reduce(%all init: %zero) applies stablehlo.add across dimensions = [0, 1] : (tensor<?x?x?x?xf32>, tensor<f32>) -> tensor<?x?xf32>
             return %y : tensor<?x?xf32>
           }"#,
    );
    let empty =
        |side: usize| [Tensor::zeros(Type::new(ElementType::F32, &[0, side, side])).unwrap()];
    assert_eq!(call(&compiled, &empty(2)).unwrap(), [0.0; 4]);
    let error = call(&compiled, &empty(1 << 16)).unwrap_err();
    assert!(error.contains("too large"), "{error}");
    let error = call(&compiled, &empty(1 << 13)).unwrap_err();
    assert!(error.contains("memory"), "{error}");
}

fn variables_take_any_batch() {
    let mut instance = compile(super::sharing::RUNNING_TOTAL).instance().unwrap();
    for len in [3, 0, 20] {
        instance.call(&[counting(len)]).unwrap();
    }
    assert_eq!(instance.variables().next().unwrap().1.as_slice::<f32>().unwrap(), [193.0]);
}
