mod model {
    include!(concat!(env!("OUT_DIR"), "/model.rs"));
}

use model::{Error, Model, Sizes};

fn main() {
    let (mut model, mut picked) = (Model::new(), [0]);
    for (rows, count) in [(0, 1), (1, 1), (40, 100), (2, 3)] {
        let sizes = Sizes { dim_x_0: rows, dim_state_0: count };
        let shapes = sizes.measure().unwrap();
        assert_eq!((shapes.in_x.shape, shapes.out2.length), ([rows, 3], count));
        let (x, mut state, mut drawn) = (vec![1.0; 3 * rows], vec![4; count], vec![2.0; count]);
        model.call(sizes, &x, &mut state, &[0], &mut picked, &mut drawn).unwrap();
        assert_eq!((state, picked), (vec![8; count], [8]));
        assert!(drawn.iter().all(|x| (0.0..1.0).contains(x)));
    }
    assert_eq!(*model.var_total, [44.0, 45.0, 46.0]);

    let mut call = |rows, x: &[f64], i, drawn: &mut [f32]| {
        let sizes = Sizes { dim_x_0: rows, dim_state_0: 2 };
        model.call(sizes, x, &mut [1, 2], &[i], &mut picked, drawn).unwrap_err()
    };
    assert_eq!(call(2, &[0.0; 3], 0, &mut [0.0; 2]), Error::WrongLength("in_x"));
    assert_eq!(call(1, &[0.0; 3], 0, &mut [0.0; 1]), Error::WrongLength("out2"));
    assert_eq!(call(model::DIM_X_0_RANGE.end() + 1, &[], 0, &mut [0.0; 2]), Error::BadSizes);
    assert!(call(1, &[0.0; 3], 77, &mut [0.0; 2]).to_string().contains("77"));
}
