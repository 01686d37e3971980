mod model {
    include!(concat!(env!("OUT_DIR"), "/model.rs"));
}

fn main() {
    let (mut model, mut state) = (model::Model::new(), [1; 100]);
    for _ in 0..2 {
        model.call(&[10.0, 20.0, 30.0], &mut state).unwrap();
    }
    assert_eq!(state, [4; 100]);
    assert_eq!((*model.var_calls, *model.var_dense_total), ([7], [21.0, 42.0, 63.0]));
    assert_eq!(model::IN_STATE_SHAPE, [100]);
}
