//! Checks that the type rules share. A `clause` is a constraint's label in the specification.

use crate::{Axes, Dim, Error, Region, Result, Shape, require};

pub fn arity<'t, const N: usize>(operands: &[&'t Shape]) -> Result<[&'t Shape; N]> {
    operands
        .try_into()
        .map_err(|_| Error::new(format!("expected {N} operands, found {}", operands.len())))
}

/// Splits off the first `count` operands.
pub fn leading<'s, 't>(
    operands: &'s [&'t Shape],
    count: usize,
) -> Result<(&'s [&'t Shape], &'s [&'t Shape])> {
    operands.split_at_checked(count).ok_or_else(|| {
        Error::new(format!("expected at least {count} operands, found {}", operands.len()))
    })
}

pub fn count(what: &str, found: usize, expected: usize, clause: &str) -> Result<()> {
    require!(found == expected, "expected {expected} {what}, found {found} ({clause})");
    Ok(())
}

pub fn axis(what: &str, axis: usize, rank: usize, clause: &str) -> Result<()> {
    require!(axis < rank, "expected {what} below the rank {rank}, found {axis} ({clause})");
    Ok(())
}

pub fn in_range(what: &str, axes: &[usize], rank: usize, clause: &str) -> Result<()> {
    axes.iter().try_for_each(|&found| axis(what, found, rank, clause))
}

/// Call it after [`in_range`], which bounds its time.
pub fn distinct(what: &str, axes: &[usize], clause: &str) -> Result<()> {
    let repeats = (0..axes.len()).any(|i| axes[..i].contains(&axes[i]));
    require!(!repeats, "expected distinct {what}, found {axes:?} ({clause})");
    Ok(())
}

pub fn ascending(what: &str, axes: &[usize], clause: &str) -> Result<()> {
    let holds = axes.is_sorted_by(|a, b| a < b);
    require!(holds, "expected distinct {what} in ascending order, found {axes:?} ({clause})");
    Ok(())
}

pub fn permutation(what: &str, axes: &[usize], rank: usize, clause: &str) -> Result<()> {
    let holds = axes.len() == rank && (0..rank).all(|axis| axes.contains(&axis));
    require!(
        holds,
        "expected {what} to be a permutation of {rank} axes, found {axes:?} ({clause})"
    );
    Ok(())
}

pub fn same_type(types: &[&Shape], clause: &str) -> Result<()> {
    for pair in types.windows(2) {
        let (a, b) = (pair[0], pair[1]);
        require!(a.equals(b)?, "expected operands of one type, found {a} and {b} ({clause})");
    }
    Ok(())
}

pub fn same_shape(types: &[&Shape], clause: &str) -> Result<()> {
    for pair in types.windows(2) {
        let (a, b) = (pair[0], pair[1]);
        require!(
            Dim::all_equal(&a.dims, &b.dims)?,
            "expected operands of one shape, found {a} and {b} ({clause})"
        );
    }
    Ok(())
}

pub fn same_element(a: &Shape, b: &Shape, clause: &str) -> Result<()> {
    let holds = a.element == b.element;
    require!(holds, "expected operands of one element type, found {a} and {b} ({clause})");
    Ok(())
}

/// Requires `found` to be one element of `tensor`.
pub fn scalar_of(what: &str, found: &Shape, tensor: &Shape, clause: &str) -> Result<()> {
    let expected = Shape::scalar(tensor.element);
    require!(*found == expected, "expected {what} of type {expected}, found {found} ({clause})");
    Ok(())
}

pub fn scalars(tensors: &[&Shape]) -> Vec<Shape> {
    tensors.iter().map(|ty| Shape::scalar(ty.element)).collect()
}

/// Requires a region to take `parameters` and then `captures`, and to return `results`.
pub fn region(
    what: &str,
    region: &Region,
    (parameters, captures): (&[Shape], &[&Shape]),
    results: &[Shape],
    clause: &str,
) -> Result<()> {
    let expected = || parameters.iter().chain(captures.iter().copied());
    let found = || region.parameters().iter().map(|&value| region.ty(value));
    require!(
        are_equal(expected(), found())?,
        "expected {what} to take ({}), found ({}) ({clause})",
        list(expected()),
        list(found())
    );
    let found = || region.results().iter().map(|&value| region.ty(value));
    require!(
        are_equal(results.iter(), found())?,
        "expected {what} to return ({}), found ({}) ({clause})",
        list(results.iter()),
        list(found())
    );
    Ok(())
}

/// Requires a region that combines two sets of elements of `inputs` into one.
pub fn combiner(body: &Region, inputs: &[&Shape], captures: &[&Shape], clause: &str) -> Result<()> {
    let elements = scalars(inputs);
    let parameters = [elements.as_slice(), &elements].concat();
    region("the body", body, (&parameters, captures), &elements, clause)
}

fn are_equal<'t>(
    mut a: impl Iterator<Item = &'t Shape>,
    mut b: impl Iterator<Item = &'t Shape>,
) -> Result<bool> {
    loop {
        match (a.next(), b.next()) {
            (Some(a), Some(b)) if a.equals(b)? => {}
            ends => return Ok(ends == (None, None)),
        }
    }
}

/// As [`count`], for sizes.
pub fn size(what: &str, found: Dim, expected: Dim, clause: &str) -> Result<()> {
    require!(found.equals(expected)?, "expected {expected} {what}, found {found} ({clause})");
    Ok(())
}

fn list<'t>(types: impl Iterator<Item = &'t Shape>) -> String {
    types.map(Shape::to_string).collect::<Vec<_>>().join(", ")
}

/// The entries of `values` at `axes`.
pub fn pick<T: Copy>(values: &[T], axes: &[usize]) -> smallvec::SmallVec<[T; 4]> {
    axes.iter().map(|&axis| values[axis]).collect()
}

/// The axes below `rank` that are not among `axes`, ascending.
pub fn other_axes(rank: usize, axes: &[usize]) -> Axes {
    (0..rank).filter(|axis| !axes.contains(axis)).collect()
}

/// The permutation that undoes `permutation`.
pub fn inverse_permutation(permutation: &[usize]) -> Axes {
    let mut inverse = Axes::from_elem(0, permutation.len());
    permutation.iter().enumerate().for_each(|(to, &from)| inverse[from] = to);
    inverse
}
