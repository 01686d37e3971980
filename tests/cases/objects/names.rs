mod model {
    include!(concat!(env!("OUT_DIR"), "/model.rs"));
}

fn main() {
    let (mut model, mut negated, mut square) = (model::Model::new(), [0; 2], [0.0; 2]);
    let mut call = |small: [i8; 2]| {
        let (halves, z, flags) = ([0; 2], [1.0, 2.0], [true; 2]);
        let (mut out1, mut out4) = (halves, flags);
        model.call(
            &small,
            &halves,
            &[],
            &z,
            &flags,
            &mut negated,
            &mut out1,
            &mut [],
            &mut square,
            &mut out4,
        )
    };
    assert_eq!(call([7, -3]), Ok(()));
    assert_eq!(call([8, 0]), Err(model::Error::OutOfRange("in_error")));
    assert_eq!((negated, square), ([-7, 3], [-3.0, 4.0]));
}
