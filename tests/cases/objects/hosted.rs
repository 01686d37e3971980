mod model {
    include!(concat!(env!("OUT_DIR"), "/model.rs"));
}

fn main() {
    let mut library = hlolift_runtime::Library::default();
    let (big, mut square, mut spectrum) = (vec![1.0; 512 * 512], vec![0.0; 512 * 512], [0.0; 6]);
    let mut call = |library: &_| {
        let (big, square) = (big[..].try_into().unwrap(), (&mut square[..]).try_into().unwrap());
        let mut model = model::Model::new(&model::Host::new(library, Some(3)).unwrap());
        model.call(big, &[2.0, 4.0, 6.0, 8.0], square, &mut spectrum)
    };
    assert!(call(&library).unwrap_err().to_string().contains("halve"));
    library.register("halve", |_, operands, results| {
        let pairs =
            results[0].as_mut_slice::<f32>()?.iter_mut().zip(operands[0].as_slice::<f32>()?);
        pairs.for_each(|(half, whole)| *half = whole / 2.0);
        Ok(())
    });
    call(&library).unwrap();
    assert_eq!((square[0], spectrum), (512.0, [10.0, 0.0, -2.0, 2.0, -2.0, 0.0]));
}
