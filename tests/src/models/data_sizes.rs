//! Sizes that depend on the data: StableHLO's ops, bad sizes, and calls that are made again.

use hlolift::{Compiled, Model, Options, Scratch, Stage, Tensor};

use crate::compiled::trials_of;
use crate::folder::Folder;

trials_of!(
    bad_sizes_are_errors_and_the_next_call_works,
    a_bound_limits_a_size_in_the_jit,
    dynamic_ops_of_stablehlo,
    a_size_from_data_is_a_stride,
    a_bound_that_a_loop_must_pass_is_named,
    a_bounded_type_takes_any_size_within_it,
    stablehlo_loops_and_branches_change_sizes,
    sizes_that_an_op_equates_are_checked,
    a_window_that_passes_the_end_is_shorter,
    a_call_that_is_made_again_updates_variables_once,
    appending_copies_only_what_is_new,
    a_step_reads_what_it_has_appended_to_in_place,
    every_command_takes_them,
);

pub const COUNTING: &str = "func.func @main(%shape: tensor<1xi64>) -> tensor<?xi64> {
  %0 = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<1xi64>) -> tensor<?xi64>
  return %0 : tensor<?xi64>
}";

fn compile(text: &str) -> Compiled {
    Model::from_text(text).unwrap().compile(&Options::default()).unwrap()
}

fn vector(values: &[i64]) -> Tensor {
    Tensor::from_slice(&[values.len()], values).unwrap()
}

fn scalar(value: i64) -> Tensor {
    Tensor::from_slice(&[], &[value]).unwrap()
}

/// The first result, on which the code, the interpreter and the model's own text agree.
fn outcome(text: &str, arguments: &[Tensor]) -> Result<Vec<i64>, String> {
    let (model, options) = (Model::from_text(text).unwrap(), Options::default());
    let call = |compiled: Compiled| Ok(compiled.instance()?.call(arguments)?.to_vec());
    let found = model.compile(&options).and_then(call).map_err(|error| error.to_string());
    assert_eq!(
        found,
        model.interpret(arguments, &options.library).map_err(|error| error.to_string())
    );
    let types = Vec::from_iter(arguments.iter().map(|x| x.ty().clone()));
    match model.lower(&types, Stage::Stablehlo, &options) {
        Ok(printed) => {
            assert_eq!(found.as_ref().ok(), call(compile(&printed)).as_ref().ok(), "{printed}")
        }
        Err(error) => assert!(error.to_string().contains("--size while_0"), "{error}"),
    }
    found.map(|results| results[0].as_slice().unwrap().to_vec())
}

#[track_caller]
fn fails_with(outcome: Result<Vec<i64>, String>, cause: &str) {
    assert!(outcome.as_ref().is_err_and(|error| error.contains(cause)), "{outcome:?}");
}

fn bad_sizes_are_errors_and_the_next_call_works() {
    let square = "func.func @main(%shape: tensor<2xi64>) -> tensor<?x?xi64> {
      %0 = stablehlo.dynamic_iota %shape, dim = 0 : (tensor<2xi64>) -> tensor<?x?xi64>
      return %0 : tensor<?x?xi64>
    }";
    for unchecked in [false, true] {
        let mut options = Options::default();
        options.unchecked = unchecked;
        let mut instance =
            Model::from_text(square).unwrap().compile(&options).unwrap().instance().unwrap();
        for (shape, cause) in [
            ([-1, 2], "is -1"),
            ([2, i64::MIN], "is -9223372036854775808"),
            ([1 << 40, 1], "may be from 0 to 2147483647"),
            ([1 << 22, 1 << 22], "memory"),
            ([i32::MAX.into(), i32::MAX.into()], "too large"),
        ] {
            let error = instance.call(&[vector(&shape)]).unwrap_err().to_string();
            assert!(error.contains(cause) && error.contains("<text>:2"), "{shape:?}: {error}");
            assert_eq!(instance.call(&[vector(&[3, 100])]).unwrap()[0].dims(), [3, 100]);
        }
        // The room that earlier calls needed is no reason to refuse a later one.
        for dims in [[1 << 20, 1], [1, 1 << 20], [0, 1 << 20]] {
            assert_eq!(
                instance.call(&[vector(&dims.map(|size| size as i64))]).unwrap()[0].dims(),
                dims
            );
        }
    }
}

fn a_bound_limits_a_size_in_the_jit() {
    for most in [5, 5000] {
        let mut model = Model::from_text(COUNTING).unwrap();
        let unknown = model.bound("iota", 0..=most).err().unwrap().to_string();
        assert!(unknown.contains(r#"are "dynamic_iota_0""#), "{unknown}");
        let compiled =
            model.bound("dynamic_iota_0", 0..=most).unwrap().compile(&Options::default());
        let mut instance = compiled.unwrap().instance().unwrap();
        assert_eq!(instance.call(&[vector(&[most as i64])]).unwrap()[0].dims(), [most]);
        let error = instance.call(&[vector(&[most as i64 + 1])]).unwrap_err().to_string();
        assert!(error.contains(&format!("`dynamic_iota_0` may be from 0 to {most}")), "{error}");
    }
}

/// A function of a vector `%x` and three of one element, which returns `%y` flattened.
fn of_vectors(body: &str) -> String {
    format!(
        "!v = tensor<1xi64>
         !any = tensor<?xi64>
         func.func @main(%x: tensor<6xi64>, %a: !v, %b: !v, %c: !v) -> !any {{
           %fill = stablehlo.constant dense<-1> : tensor<i64>
           {body}
           return %y : !any
         }}"
    )
}

fn on_six(text: &str, operands: [i64; 3]) -> Result<Vec<i64>, String> {
    let [a, b, c] = operands.map(|operand| vector(&[operand]));
    outcome(text, &[vector(&[1, 2, 3, 4, 5, 6]), a, b, c])
}

fn dynamic_ops_of_stablehlo() {
    let slice = of_vectors(
        "%y = stablehlo.real_dynamic_slice %x, %a, %b, %c : (tensor<6xi64>, !v, !v, !v) -> !any",
    );
    assert_eq!(on_six(&slice, [1, 6, 2]).unwrap(), [2, 4, 6]);
    assert!(on_six(&slice, [3, 3, 1]).unwrap().is_empty());
    fails_with(on_six(&slice, [0, 9, 1]), "is 9, which is more than 6");
    fails_with(on_six(&slice, [0, 3, 0]), "the stride 0 is not positive");

    let pad = of_vectors(
        "%y = stablehlo.dynamic_pad %x, %fill, %a, %b, %c : (tensor<6xi64>, tensor<i64>, !v, !v, !v) -> !any",
    );
    assert_eq!(on_six(&pad, [1, -7, 1]).unwrap(), [-1, 1, -1, 2, -1]);
    assert_eq!(on_six(&pad, [-4, 2, 0]).unwrap(), [5, 6, -1, -1]);
    fails_with(on_six(&pad, [-4, -3, 0]), "is -1, which is negative");

    let columns = of_vectors(
        "%shape = stablehlo.concatenate %a, %b, dim = 0 : (!v, !v) -> tensor<2xi64>
         %m = stablehlo.dynamic_reshape %x, %shape : (tensor<6xi64>, tensor<2xi64>) -> tensor<?x?xi64>
         %y = stablehlo.reduce(%m init: %fill) applies stablehlo.add across dimensions = [0] : (tensor<?x?xi64>, tensor<i64>) -> !any",
    );
    assert_eq!(on_six(&columns, [2, 3, 0]).unwrap(), [4, 6, 8]);
    fails_with(on_six(&columns, [2, 2, 0]), "as many elements as the new shape has, found 6 and 4");

    let spread = of_vectors(
        "%r = stablehlo.dynamic_iota %a, dim = 0 : (!v) -> !any
         %y = stablehlo.dynamic_broadcast_in_dim %r, %b, dims = [0] : (!any, !v) -> !any",
    );
    assert_eq!(on_six(&spread, [3, 3, 0]).unwrap(), [0, 1, 2]);
    assert_eq!(on_six(&spread, [1, 3, 0]).unwrap(), [0, 0, 0]);
    fails_with(on_six(&spread, [2, 3, 0]), "an axis of size 2 does not broadcast to 3");
}

fn a_size_from_data_is_a_stride() {
    let slice = of_vectors(
        "%r = stablehlo.dynamic_iota %c, dim = 0 : (!v) -> !any
         %s = stablehlo.real_dynamic_slice %x, %a, %b, %c : (tensor<6xi64>, !v, !v, !v) -> !any
         %y = stablehlo.concatenate %r, %s, dim = 0 : (!any, !any) -> !any",
    );
    assert_eq!(on_six(&slice, [1, 6, 2]).unwrap(), [0, 1, 2, 4, 6]);
}

fn a_bound_that_a_loop_must_pass_is_named() {
    let mut model = Model::from_text(APPENDING).unwrap();
    model.bound("while_0", 0..=0).unwrap();
    let error = model.compile_open_object("f", &Options::default()).err().unwrap().to_string();
    assert!(error.contains("`while_0` may be at most 0, but is at least 1"), "{error}");
}

fn a_bounded_type_takes_any_size_within_it() {
    let text = "!some = tensor<?xi64, #stablehlo.bounds<4>>
      func.func @main(%x: tensor<4xi64>, %wide: tensor<i64>) -> !some {
        %size = stablehlo.convert %wide : (tensor<i64>) -> tensor<i32>
        %0 = stablehlo.set_dimension_size %x, %size, dim = 0 : (tensor<4xi64>, tensor<i32>) -> !some
        %1 = stablehlo.reverse %0, dims = [0] : !some
        %2 = stablehlo.add %0, %1 : !some
        return %2 : !some
      }";
    let of = |size| outcome(text, &[vector(&[1, 2, 4, 8]), scalar(size)]);
    assert_eq!(
        [of(0).unwrap(), of(3).unwrap(), of(4).unwrap()],
        [vec![], vec![5, 4, 5], vec![9, 6, 6, 9]]
    );
    fails_with(of(5), "the size is 5, which is more than 4");
}

/// The numbers below its argument, appended one by one.
const APPENDING: &str = "!any = tensor<?xi64>
  func.func @main(%count: tensor<i64>) -> !any {
    %zero = stablehlo.constant dense<0> : tensor<i64>
    %one = stablehlo.constant dense<1> : tensor<i64>
    %none = stablehlo.constant dense<0> : tensor<1xi64>
    %empty = stablehlo.dynamic_iota %none, dim = 0 : (tensor<1xi64>) -> !any
    %0:2 = stablehlo.while(%i = %zero, %all = %empty) : tensor<i64>, !any cond {
      %go = stablehlo.compare LT, %i, %count : (tensor<i64>, tensor<i64>) -> tensor<i1>
      stablehlo.return %go : tensor<i1>
    } do {
      %item = stablehlo.reshape %i : (tensor<i64>) -> tensor<1xi64>
      %more = stablehlo.concatenate %all, %item, dim = 0 : (!any, tensor<1xi64>) -> !any
      %size = stablehlo.get_dimension_size %more, dim = 0 : (!any) -> tensor<i32>
      %last = stablehlo.dynamic_slice %more, %size, sizes = [1] : (!any, tensor<i32>) -> tensor<1xi64>
      %own = stablehlo.reshape %last : (tensor<1xi64>) -> tensor<i64>
      %next = stablehlo.add %own, %one : tensor<i64>
      stablehlo.return %next, %more : tensor<i64>, !any
    }
    return %0#1 : !any
  }";

fn stablehlo_loops_and_branches_change_sizes() {
    for count in [0, 1, 64, 65, 300] {
        assert_eq!(outcome(APPENDING, &[scalar(count)]).unwrap(), Vec::from_iter(0..count));
    }
    let either = of_vectors(
        r#"%zero = stablehlo.constant dense<0> : !v
           %test = stablehlo.compare GT, %a, %zero : (!v, !v) -> tensor<1xi1>
           %flag = stablehlo.reshape %test : (tensor<1xi1>) -> tensor<i1>
           %y = "stablehlo.if"(%flag) ({
             %r = stablehlo.dynamic_iota %b, dim = 0 : (!v) -> !any
             stablehlo.return %r : !any
           }, {
             stablehlo.return %x : tensor<6xi64>
           }) : (tensor<i1>) -> !any"#,
    );
    let mut instance = compile(&either).instance().unwrap();
    let mut len = |a, b| {
        instance.call(&[vector(&[0; 6]), vector(&[a]), vector(&[b]), vector(&[0])]).unwrap()[0]
            .dims()[0]
    };
    assert_eq!([len(1, 2), len(0, -5), len(1, 500), len(1, 0)], [2, 6, 500, 0]);
}

fn sizes_that_an_op_equates_are_checked() {
    let sum = of_vectors(
        "%r = stablehlo.dynamic_iota %a, dim = 0 : (!v) -> !any
         %y = stablehlo.add %r, %x : (!any, tensor<6xi64>) -> !any",
    );
    assert_eq!(on_six(&sum, [6, 0, 0]).unwrap(), [1, 3, 5, 7, 9, 11]);
    for size in [0, 1, 7] {
        fails_with(on_six(&sum, [size, 0, 0]), "expected operands whose sizes agree");
    }
}

const WINDOW: &str = r#"func.func @main(%x: tensor<5xi64>, %i: tensor<1xi64>) -> tensor<?xi64> {
  %one = "tf.Const"() {value = dense<1> : tensor<1xi64>} : () -> tensor<1xi64>
  %three = "tf.Const"() {value = dense<3> : tensor<1xi64>} : () -> tensor<1xi64>
  %end = "tf.AddV2"(%i, %three) : (tensor<1xi64>, tensor<1xi64>) -> tensor<1xi64>
  %y = "tf.StridedSlice"(%x, %i, %end, %one) : (tensor<5xi64>, tensor<1xi64>, tensor<1xi64>, tensor<1xi64>) -> tensor<?xi64>
  return %y : tensor<?xi64>
}"#;

fn a_window_that_passes_the_end_is_shorter() {
    let (x, cases) = (
        vector(&[1, 2, 3, 4, 5]),
        [(1, &[2i64, 3, 4][..]), (3, &[4, 5]), (0, &[1, 2, 3]), (9, &[])],
    );
    let (mut instance, shared, mut scratch) =
        (compile(WINDOW).instance().unwrap(), compile(WINDOW), Scratch::default());
    for (start, expected) in cases {
        let arguments = [x.clone(), vector(&[start])];
        scratch.arguments = arguments.to_vec();
        assert_eq!(Vec::from_iter(shared.call_in(&mut scratch).unwrap()), [vector(expected)]);
        assert_eq!(instance.call_donating(arguments).unwrap(), [vector(expected)]);
    }
    // An object keeps its fixed shapes unless it is asked not to.
    let folder = Folder::holding("m.mlir", WINDOW);
    folder.save("in.npz", &[("x", x), ("i", vector(&[3]))]);
    folder.hlolift("compile m.mlir -o m.so").success();
    assert!(
        folder.text("m.h").contains("MODEL_OUT0_SHAPE {3}")
            && !folder.text("m.h").contains("model_found")
    );
    folder.hlolift("run m.so -i in.npz").refuses_with("give `--size strided_slice_0=0..3`");
    folder.hlolift("compile m.mlir -o m.so --size strided_slice_0=0..3").success();
    assert!(folder.hlolift("run m.so -i in.npz").success().contains("<2xi64>"));
}

fn a_call_that_is_made_again_updates_variables_once() {
    let text = r#"!total = tensor<!tf_type.resource<tensor<i64>>>
      func.func @main(%total: !total, %shape: tensor<1xi64>) -> tensor<?xi64> {
        %one = "tf.Const"() {value = dense<1> : tensor<i64>} : () -> tensor<i64>
        "tf.AssignAddVariableOp"(%total, %one) : (!total, tensor<i64>) -> ()
        %now = "tf.ReadVariableOp"(%total) : (!total) -> tensor<i64>
        %y = "tf.Fill"(%shape, %now) : (tensor<1xi64>, tensor<i64>) -> tensor<?xi64>
        return %y : tensor<?xi64>
      }"#;
    let mut instance = compile(text).instance().unwrap();
    assert_eq!(
        instance.call_donating([scalar(6), vector(&[1000])]).unwrap(),
        [vector(&[7; 1000]), scalar(7)]
    );
}

/// Copying the whole value in each step would take hours.
fn appending_copies_only_what_is_new() {
    const COUNT: i64 = 3_000_000;
    let mut instance = compile(APPENDING).instance().unwrap();
    assert!(
        instance.call(&[scalar(COUNT)]).unwrap()[0]
            .as_slice::<i64>()
            .unwrap()
            .iter()
            .copied()
            .eq(0..COUNT)
    );
}

fn a_step_reads_what_it_has_appended_to_in_place() {
    let model = Model::from_text(APPENDING).unwrap();
    let text = model.lower(&[scalar(0).ty().clone()], Stage::Fused, &Options::default()).unwrap();
    assert!(text.contains("dynamic_update_slice") && !text.contains("concatenate"), "{text}");
}

fn every_command_takes_them() {
    let folder = Folder::holding("m.mlir", APPENDING);
    folder.save("in.npz", &[("count", scalar(70))]);
    folder.hlolift("run m.mlir -i in.npz --verify").success();
    assert!(folder.hlolift("run m.mlir -i in.npz").success().contains("<70xi64>"));
    folder.hlolift("bench m.mlir -i in.npz --seconds 0 --profile").success();
    let report = folder.hlolift("inspect m.mlir --graph m.svg").success();
    assert!(
        report.contains("tensor<{while_0}xi64>") && report.contains("while_0  0 or more"),
        "{report}"
    );
    for stage in ["simplified", "fused", "schedule", "asm"] {
        folder.hlolift(&format!("lower m.mlir --to {stage}")).success();
    }
    folder.hlolift("compile m.mlir -o m.so").refuses_with("give one with `--size while_0=0..MAX`");
    let printed = folder.hlolift("lower m.mlir --to stablehlo --size while_0=0..100").success();
    assert_eq!(outcome(&printed, &[scalar(70)]).unwrap(), Vec::from_iter(0..70));
}
