//! Hints for symbols that a model divides so often that its products would seem to have a single row.

use crate::{Dim, Function, Op, Symbol};

/// A product that seems to have fewer rows is made to seem to have the second number.
const FEW_ROWS: usize = 16;
const USUAL_ROWS: usize = 64;

/// The symbols whose hints should be greater, each as it should be.
pub fn raised(function: &Function) -> Vec<(&'static Symbol, Symbol)> {
    let products =
        function.nodes().iter().filter(|node| matches!(node.op, Op::Dot(_) | Op::Convolution(_)));
    let open = |node: &crate::Node| {
        Vec::from_iter(
            function.ty(node.result()).dims.iter().copied().filter(|size| size.is_open()),
        )
    };
    let is_divided = |size: &Dim| !size.divisors().is_empty() && !size.depends_on_data();
    let rows = |sizes: &Vec<Dim>| sizes.iter().product::<Dim>();
    let thinnest = products
        .map(open)
        .filter(|sizes| sizes.iter().any(is_divided))
        .min_by_key(|sizes| rows(sizes).hint());
    let Some(sizes) = thinnest.filter(|sizes| rows(sizes).hint() < FEW_ROWS) else {
        return Vec::new();
    };
    let divided = Vec::from_iter(
        sizes.iter().filter(|size| is_divided(size)).flat_map(|size| size.symbols()),
    );
    let scaled = |symbol: &Symbol, doublings: u32| match divided.contains(&symbol) {
        true => Symbol { hint: (symbol.hint << doublings).min(symbol.greatest), ..symbol.clone() },
        false => symbol.clone(),
    };
    let suffices = |&doublings: &u32| {
        rows(&sizes).substituted(&|symbol| Dim::symbol(scaled(symbol, doublings))).hint()
            >= USUAL_ROWS
    };
    let doublings = (1..16).find(suffices);
    divided.iter().filter_map(|&symbol| Some((symbol, scaled(symbol, doublings?)))).collect()
}
