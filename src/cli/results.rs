//! Where results go: to a file, or in short to the terminal.

use std::path::Path;

use hlo::{ElementType, Kind, Literal};
use runtime::files::{self, Format};

use crate::{Result, Tensor};

/// A tensor of more elements is cut short and summarized.
const SHOWN: usize = 12;

/// Refuses a name that says no format, before any work is done.
pub fn check_destination(path: Option<&Path>) -> Result<()> {
    Ok(path.map(Format::of).transpose().map(drop)?)
}

pub fn write(results: &[Tensor], path: &Path) -> Result<()> {
    let key = |(number, result): (usize, &Tensor)| (format!("out{number}"), result.clone());
    Ok(files::write(path, &Vec::from_iter(results.iter().enumerate().map(key)))?)
}

pub fn show(results: &[Tensor], names: &[Option<String>]) -> Result<()> {
    results.iter().enumerate().try_for_each(|(number, result)| {
        super::print(&format!("{}: {}", title(number, names), summary(&result.into())))
    })
}

/// `outN`, and the result's name if that says more.
pub fn title(number: usize, names: &[Option<String>]) -> String {
    let key = format!("out{number}");
    match names.get(number).and_then(Option::as_ref).filter(|&name| *name != key) {
        Some(name) => format!("{key} {}", super::printable(name)),
        None => key,
    }
}

fn summary(tensor: &Literal) -> String {
    let ty = tensor.ty();
    let shown: Vec<_> =
        tensor.elements().take(SHOWN).map(|bits| number(ty.element, bits)).collect();
    if ty.len() <= SHOWN {
        return format!("{ty} = [{}]", shown.join(", "));
    }
    let mut text = format!("{ty} = [{}, ...]", shown.join(", "));
    let numbers = || tensor.f64s().enumerate().filter(|(_, value)| !value.is_nan());
    let order = |a: &(usize, f64), b: &(usize, f64)| a.1.total_cmp(&b.1);
    let extremes = numbers().min_by(order).zip(numbers().max_by(order));
    if let Some((min, max)) = extremes.filter(|_| !ty.element.is_complex()) {
        let [min, max] = [min, max].map(|(position, _)| number(ty.element, tensor.bits(position)));
        let count = numbers().count();
        let mean = numbers().map(|(_, value)| value / count as f64).sum::<f64>() as f32;
        text += &format!("\n  min {min}, max {max}, mean {mean:?}");
        if count < ty.len() {
            text += &format!(", {} NaN", ty.len() - count);
        }
    }
    text
}

pub fn number(element: ElementType, bits: u128) -> String {
    match element.kind() {
        Kind::Bool => (bits != 0).to_string(),
        Kind::Signed | Kind::Unsigned => element.decode_i128(bits).to_string(),
        Kind::Float if element == ElementType::F64 => format!("{:?}", element.decode_f64(bits)),
        Kind::Float => format!("{:?}", element.decode_f64(bits) as f32),
        Kind::Complex => {
            let part = element.real();
            format!("({}, {})", number(part, bits), number(part, bits >> part.bits()))
        }
    }
}
