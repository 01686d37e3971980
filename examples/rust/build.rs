//! Compiles the model in `../circle` into this program.

pub fn main() -> hlolift::Result<()> {
    let mut build = hlolift::Build::new("circle", "../circle/model.mlir");
    build.weights.push("../circle/weights.npz".into());
    build.run()
}
