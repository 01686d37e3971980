//! Calibration data: files that each hold the arguments of one call, or of many stacked along the
//! first axis.

use std::path::PathBuf;

use frontend::Input;
use hlo::{Error, Literal, Result};
use runtime::files::{self, Contents};

use crate::binding::{self, Binder, Slots};
use crate::{Tensor, Type};

/// The arguments of one call, or before [`Sample::split`] of many.
pub struct Sample {
    pub arguments: Vec<Tensor>,
    /// How messages name it.
    pub origin: String,
}

/// Each file holds every argument, except that `.npy` files take turns.
pub fn read(paths: &[PathBuf], inputs: &[Input], weights: &Slots) -> Result<Vec<Sample>> {
    let mut inputs = inputs.to_vec();
    inputs.iter_mut().for_each(|input| input.ty.dims = None);
    let (binder, mut stacks) = (Binder::new(&inputs), Vec::new());
    let (mut slots, mut origins) = (weights.clone(), Vec::new());
    for (position, path) in paths.iter().enumerate() {
        let contents = files::read(path)?;
        let may_go_on = matches!(contents, Contents::Unnamed(_)) && position + 1 < paths.len();
        origins.push(path.display().to_string());
        let named =
            |error: Error| Error { message: format!("{}: {error}", path.display()), ..error };
        binder.fill_from(&mut slots, contents).map_err(named)?;
        let missing: Vec<_> = binding::free(&slots).collect();
        if missing.is_empty() {
            let mut slots = std::mem::replace(&mut slots, weights.clone());
            let arguments = binding::free(weights).filter_map(|number| slots[number].take());
            let origin = std::mem::take(&mut origins).join(" and ");
            stacks.push(Sample { arguments: arguments.collect(), origin });
        } else if !may_go_on {
            return Err(named(binder.missing("calibration data", &missing)));
        }
    }
    Ok(stacks)
}

/// Whether there are samples, and each argument has one value throughout them all.
pub fn are_blank(samples: &[Sample]) -> bool {
    let is_blank = |number: usize| {
        let mut tensors = samples.iter().map(|sample| Literal::from(&sample.arguments[number]));
        let mut first = None;
        tensors.all(|tensor| {
            let mut values = tensor.elements().map(|bits| tensor.ty().element.decode_complex(bits));
            values.all(|value| value == *first.get_or_insert(value))
        })
    };
    let count = samples.first().map_or(0, |sample| sample.arguments.len());
    count > 0 && (0..count).all(is_blank)
}

impl Sample {
    /// Cuts the tensors into arguments of these types. One that is a single argument already goes
    /// with every sample. Where rows are left over, the last sample overlaps the one before it.
    pub fn split(&self, types: &[Type]) -> Result<Vec<Self>> {
        let (origin, pairs) = (&self.origin, self.arguments.iter().zip(types));
        let counts = pairs.clone().map(|(stack, ty)| {
            count(stack.dims(), &ty.dims).ok_or_else(|| {
                let found = stack.ty();
                Error::new(format!(
                    "{origin}: expected samples of {ty}, alone or stacked along the first axis, \
                     found {found}"
                ))
            })
        });
        let counts = counts.collect::<Result<Vec<_>>>()?;
        let most = counts.iter().copied().max().unwrap_or(1);
        hlo::require!(
            counts.iter().all(|&count| count == 1 || count == most),
            "{origin}: expected as many samples of each argument, found {counts:?}"
        );
        let sample = |number: usize| {
            let argument = |(stack, ty): (&Tensor, &Type)| {
                let data = Literal::from(stack).into_data();
                let start = (number * ty.bytes()).min(data.len() - ty.bytes());
                Tensor::from_bytes(ty.clone(), data.slice(start..start + ty.bytes()))
            };
            let origin =
                if most == 1 { origin.clone() } else { format!("sample {number} of {origin}") };
            Ok(Self { arguments: pairs.clone().map(argument).collect::<Result<_>>()?, origin })
        };
        (0..most).map(sample).collect()
    }
}

fn count(stack: &[usize], one: &[usize]) -> Option<usize> {
    match (stack, one) {
        _ if stack == one => Some(1),
        ([count @ (1..), rest @ ..], _) if rest == one => Some(*count),
        ([rows, rest @ ..], [batch @ (1..), each @ ..]) if rest == each && rows > batch => {
            Some(rows.div_ceil(*batch))
        }
        _ => None,
    }
}
