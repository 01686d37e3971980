mod model {
    include!(concat!(env!("OUT_DIR"), "/model.rs"));
}

fn main() {
    let (weight, mut y, mut slope) = (model::start_in_w(), [0.0; 2], [0.0; 2]);
    model::Model::new().call(&weight, &[5.0, 7.0], &mut y, &mut slope).unwrap();
    assert_eq!((y, slope), ([10.0, 21.0], [5.0, 7.0]));
}
