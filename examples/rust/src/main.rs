//! Tells whether points lie within the unit circle. The program holds the model, and no compiler.

mod circle {
    include!(concat!(env!("OUT_DIR"), "/circle.rs"));
}

fn main() -> Result<(), circle::Error> {
    let points = [0.0, 0.0, 0.5, -0.5, 1.0, 1.0, -1.5, 0.0];
    let mut inside = [0.0; 4];
    circle::Model::new().call(&points, &mut inside)?;
    for (point, inside) in points.chunks(2).zip(inside) {
        println!("({}, {}): {inside:.2}", point[0], point[1]);
    }
    Ok(())
}
