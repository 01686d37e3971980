mod model {
    include!(concat!(env!("OUT_DIR"), "/model.rs"));
}

fn main() {
    let (mut model, x, mut places) = (model::Model::new(), [1.0, 2.0, 0.0, 3.0, 0.0], [0; 3]);
    let found = model.call(&x, &[1], &mut places).unwrap();
    assert_eq!((found.out0.shape, &places[..found.out0.length]), ([2, 1], &[0, 2][..]));
    assert!(matches!(model.call(&x, &[4], &mut places), Err(model::Error::SizeExceeded(_))));
}
