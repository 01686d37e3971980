//! Whether results are close enough to others, and `run --expect`.

use std::path::Path;

use hlo::{ElementType, Literal};
use runtime::files::{self, Contents};

use super::results::{number, title};
use crate::{Error, Result, Tensor};

/// An element passes if `|found - expected| <= atol + rtol * |expected|`.
#[derive(Clone, Copy, clap::Args)]
pub struct Tolerance {
    /// The relative error allowed [default: 1e-4 in f32, 1e-9 in f64, 0 for integers]
    #[arg(long, value_name = "R", requires = "comparison", value_parser = amount)]
    rtol: Option<f64>,
    /// The absolute error allowed [default: rtol times the median magnitude]
    #[arg(long, value_name = "A", requires = "comparison", value_parser = amount)]
    atol: Option<f64>,
}

fn amount(text: &str) -> Result<f64, &'static str> {
    text.parse().ok().filter(|&x: &f64| x >= 0.0).ok_or("expected a number that is not negative")
}

fn usual_rtol(element: ElementType) -> f64 {
    match element.real() {
        ElementType::F64 => 1e-9,
        ElementType::F32 => 1e-4,
        narrow => narrow.float_format().map_or(0.0, |f| 4.0 / f64::from(1 << f.mantissa_bits)),
    }
}

fn magnitude(tensor: &Literal, position: usize) -> f64 {
    tensor.ty().element.decode_complex(tensor.bits(position)).norm()
}

/// Sums that cancel leave errors in proportion to the usual element, not to their own size. The
/// median is not swayed by the huge numbers of a mask.
fn median_magnitude(tensor: &Literal) -> f64 {
    let all = (0..tensor.ty().len()).map(|position| magnitude(tensor, position));
    let mut magnitudes: Vec<_> = all.filter(|x| x.is_finite() && *x > 0.0).collect();
    match magnitudes.len() {
        0 => 0.0,
        count => *magnitudes.select_nth_unstable_by((count - 1) / 2, f64::total_cmp).1,
    }
}

/// NaN matches NaN and an infinity itself. Each is infinitely far from anything else.
fn distance(found: &Literal, expected: &Literal, position: usize) -> f64 {
    if found.ty().element.is_integer() && expected.ty().element.is_integer() {
        return found.i128(position).abs_diff(expected.i128(position)) as f64;
    }
    let [a, b] = [found, expected].map(|x| x.ty().element.decode_complex(x.bits(position)));
    let part = |a: f64, b: f64| match (a - b).abs() {
        _ if a == b || a.is_nan() && b.is_nan() => 0.0,
        distance if distance.is_nan() => f64::INFINITY,
        distance => distance,
    };
    part(a.re, b.re).hypot(part(a.im, b.im))
}

impl Tolerance {
    /// The largest error, or else how the tensors differ. Their element types need not be equal.
    pub fn compare(self, found: &Literal, expected: &Literal) -> Result<f64, String> {
        let ty = found.ty();
        if ty.dims != expected.ty().dims {
            return Err(format!("expected {}, found {ty}", expected.ty()));
        }
        let rtol =
            self.rtol.unwrap_or(usual_rtol(ty.element).max(usual_rtol(expected.ty().element)));
        let atol = self.atol.unwrap_or_else(|| rtol * median_magnitude(expected));
        let (mut largest, mut count, mut worst) = (0f64, 0, None);
        for position in 0..ty.len() {
            let error = distance(found, expected, position);
            largest = largest.max(error);
            let allowed = atol + rtol * magnitude(expected, position);
            if error > 0.0 && !(error.is_finite() && error <= allowed) {
                count += 1;
                worst = worst.filter(|&(_, most)| most >= error).or(Some((position, error)));
            }
        }
        let Some((position, _)) = worst else { return Ok(largest) };
        let [found, expected] = [found, expected].map(|x| number(x.ty().element, x.bits(position)));
        Err(format!(
            "{count} of {} elements differ by more than {atol:.1e} + {rtol:.1e} * |expected|; \
             the most at {:?}: expected {expected}, found {found}",
            ty.len(),
            ty.index_of(position)
        ))
    }

    /// Prints a line for each numbered result that matches `reference`. The others are the error.
    pub fn judge<'l>(
        self,
        reference: &str,
        names: &[Option<String>],
        pairs: impl Iterator<Item = (usize, Literal, &'l Literal)>,
    ) -> Result<()> {
        let mut differences = Vec::new();
        for (number, found, expected) in pairs {
            let title = title(number, names);
            match self.compare(&found, expected) {
                Ok(0.0) => super::print(&format!("{title} equals {reference}"))?,
                Ok(error) => {
                    super::print(&format!("{title} matches {reference} within {error:.1e}"))?
                }
                Err(how) => differences
                    .extend(Error::new(format!("{title} differs from {reference}: {how}")).0),
            }
        }
        if differences.is_empty() { Ok(()) } else { Err(Error(differences)) }
    }
}

/// The tensors of an `--expect` file.
pub struct Expectation {
    file: String,
    tensors: Vec<(String, Tensor)>,
}

impl Expectation {
    pub fn read(path: &Path) -> Result<Self> {
        let file = path.display().to_string();
        let tensors = match files::read(path)? {
            Contents::Unnamed(tensor) => vec![("arr_0".into(), tensor)],
            Contents::Named(tensors) => tensors,
        };
        hlo::require!(!tensors.is_empty(), "{file} has no tensor to compare with");
        Ok(Self { file, tensors })
    }

    /// The tensors with the numbers of their results, in order. A model may call a result `out2`
    /// too, which counts only if the file cannot be one that `--output` has written.
    fn numbered(&self, names: &[Option<String>], count: usize) -> Result<Vec<(usize, &Tensor)>> {
        let by_number =
            |key: &str| key.strip_prefix("out").or(key.strip_prefix("arr_"))?.parse().ok();
        let by_name = |key: &str| names.iter().position(|name| name.as_deref() == Some(key));
        let is_numbered =
            self.tensors.iter().all(|(key, _)| by_number(key).is_some_and(|n: usize| n < count));
        let only = (self.tensors.len() == 1).then_some(0);
        let mut numbered = Vec::new();
        for (key, tensor) in &self.tensors {
            let number = by_name(key).filter(|_| !is_numbered).or(by_number(key)).or(only);
            let number = number.ok_or_else(|| {
                let names: String =
                    names.iter().flatten().map(|name| format!(" {name:?},")).collect();
                let or = if names.is_empty() { "" } else { " or" };
                Error::new(format!(
                    "{}: expected tensors called out0, out1, ...,{or}{names} found {key:?}",
                    self.file
                ))
            })?;
            numbered.push((number, tensor));
        }
        numbered.sort_by_key(|(number, _)| *number);
        Ok(numbered)
    }

    pub fn check(
        &self,
        results: &[Tensor],
        names: &[Option<String>],
        tolerance: Tolerance,
    ) -> Result<()> {
        let (file, count) = (&self.file, results.len());
        let mut expected = Vec::new();
        for (number, tensor) in self.numbered(names, count)? {
            hlo::require!(
                number < count,
                "{file} has out{number}, but the model has {count} results"
            );
            // A file may keep a type that it lacks as another.
            let restored = tensor.clone().restore_element(results[number].ty().element);
            expected.push((number, Literal::from(restored.as_ref().unwrap_or(tensor))));
        }
        if expected.len() < count {
            super::print(&format!("note: {file} has {} of the {count} results", expected.len()))?;
        }
        let pairs = expected.iter().map(|(number, x)| (*number, (&results[*number]).into(), x));
        tolerance.judge(file, names, pairs)
    }
}
