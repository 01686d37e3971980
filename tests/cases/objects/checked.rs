mod model {
    include!(concat!(env!("OUT_DIR"), "/model.rs"));
}

fn main() {
    let (mut model, mut results) = (model::Model::new(), [1.0; 40000]);
    let error = model.call(&[0.0; 40000], &[-3], &mut results).unwrap_err();
    assert_eq!(error.to_string(), "-3 is not {100%s} \"right\" ??/ */ 0.5 (line 5)");
    model.call(&[0.0; 40000], &[3], &mut results).unwrap();
    assert_eq!(results[39999], 0.0);
}
