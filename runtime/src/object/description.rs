//! The JSON inside an object. Readers pass over keys that they do not know.

use std::collections::BTreeMap;

use hlo::ops::{self, CustomCall, Setting};
use hlo::{ElementType, Error, Literal, Location, Result, Type, require};
use serde::{Deserialize, Serialize};

use super::Sizes;
use crate::{CheckSite, LibraryCall};

/// What an object takes, gives and needs.
///
/// It is for reading: a release may add fields to it and to its parts.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Description {
    /// Of the C interface and of this description.
    #[serde(rename = "hlolift")]
    pub version: u32,
    /// The prefix of the object's symbols.
    pub name: String,
    /// The target triple.
    pub target: String,
    /// The least processor that runs the code.
    pub cpu: String,
    /// The others that have code of their own, from the least to the best.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub better_cpus: Vec<String>,
    /// Whether the weights are in a file of their own, which each call's host must lend.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub weights_are_beside: bool,
    /// The memory that each call in progress needs.
    pub scratch_bytes: usize,
    /// The size of the prepared weights and the constants.
    pub weight_bytes: usize,
    /// What each call passes.
    pub arguments: Vec<Argument>,
    /// What each call gives.
    pub results: Vec<TensorType>,
    /// What the model calls each result. An object from release 0.1.0 has an empty list.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub result_names: Vec<Option<String>>,
    /// What each call updates.
    pub variables: Vec<Variable>,
    /// What the code asks its host to compute, by number.
    pub library_calls: Vec<CallSite>,
    /// What the code checks, by number.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<Check>,
    /// The sizes that are open, if any. The types and `scratch_bytes` above are then those for
    /// the symbols' examples.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sizes: Option<Sizes>,
    /// The results whose sizes depend on the data. Their types above are the greatest, and each call
    /// writes the length and the sizes of each to one more output.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub found_results: Vec<usize>,
}

/// An error that the model's framework raises because of values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    /// The cause and its place. Each `{}` stands for the next value, and `{{` and `}}` for braces.
    pub message: String,
    /// The types of those values: scalars of i64, ui64 or f64.
    pub values: Vec<TensorType>,
    /// Whether it is the bound of a size that depends on the data, which has a status of its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub bounds_a_size: bool,
}

impl Check {
    /// The text before, between and after the values.
    pub fn pieces(&self) -> Vec<String> {
        self.site().check.pieces()
    }

    #[doc(hidden)]
    pub fn new(site: &CheckSite, place: impl Fn(Location) -> String) -> Self {
        let message = placed(&site.check, &place(site.location));
        let scalar = |&element: &ElementType| TensorType(Type::scalar(element));
        Self {
            message,
            values: site.shown.iter().map(scalar).collect(),
            bounds_a_size: !site.check.is_optional(),
        }
    }

    pub(super) fn site(&self) -> CheckSite {
        CheckSite {
            check: ops::Check::new(self.message.clone()),
            shown: self.values.iter().map(|ty| ty.0.element).collect(),
            location: Location::UNKNOWN,
        }
    }
}

/// An input of the model that is not a weight.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Argument {
    /// Its position among the model's inputs, weights included: the N of `argN`.
    pub position: usize,
    /// As the model spells it.
    pub name: Option<String>,
    /// The elements and the shape.
    #[serde(rename = "type")]
    pub ty: TensorType,
    /// The result that may be given the same memory.
    pub donated_to: Option<usize>,
    /// Where the object's `NAME_start` has its stored value, if it was a weight until its gradient was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub start: Option<usize>,
}

/// A value that the model keeps from one call to the next.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Variable {
    /// As the model spells it.
    pub name: String,
    /// The elements and the shape.
    #[serde(rename = "type")]
    pub ty: TensorType,
    /// Where its first value is in the object's `NAME_initial`.
    pub offset: usize,
}

/// A custom call, or an op that the runtime computes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CallSite {
    /// The name of the function.
    pub target: String,
    config: Config,
    /// The types of the first buffers.
    pub operands: Vec<TensorType>,
    /// The types of the other buffers.
    pub results: Vec<TensorType>,
}

/// A type, written as `{"element": "f32", "shape": [2, 3]}`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(into = "SpelledType", try_from = "SpelledType")]
pub struct TensorType(pub Type);

#[derive(Serialize, Deserialize)]
struct SpelledType {
    element: String,
    shape: Vec<usize>,
}

/// A [`Setting`], whose own variants are free to change.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Config {
    Bool(bool),
    Integer(i64),
    FloatBits(u64),
    Bytes(Vec<u8>),
    Tensor(TensorType, Vec<u8>),
    List(Vec<Config>),
    Dictionary(BTreeMap<String, Config>),
}

impl Description {
    /// The newest version that this release reads, which is that of an object whose shapes are not all fixed.
    pub const VERSION: u32 = 2;
    /// The version of an object with fixed shapes.
    pub const FIXED_VERSION: u32 = 1;

    /// Reads an object's `NAME_description`.
    pub fn parse(json: &[u8]) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            hlolift: u32,
        }
        let invalid = |error| Error::new(format!("the model's description is not valid: {error}"));
        let Versioned { hlolift: version } = serde_json::from_slice(json).map_err(invalid)?;
        require!(
            (Self::FIXED_VERSION..=Self::VERSION).contains(&version),
            "the model has version {version} of the interface, but this release of hlolift reads \
             versions up to {}",
            Self::VERSION
        );
        let description: Self = serde_json::from_slice(json).map_err(invalid)?;
        require!(
            (description.sizes.is_some() || !description.found_results.is_empty())
                == (version > Self::FIXED_VERSION)
                && description.found_results.is_sorted_by(|a, b| a < b)
                && description
                    .found_results
                    .iter()
                    .all(|&number| number < description.results.len()),
            "the model's description is not valid: `sizes` do not suit version {version}"
        );
        Ok(description)
    }

    /// What [`Self::parse`] reads.
    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("every key is a string")
    }

    /// Pairs of an argument and the result that it is donated to.
    pub fn donations(&self) -> impl Iterator<Item = (usize, usize)> {
        let arguments = self.arguments.iter().enumerate();
        arguments.filter_map(|(number, argument)| Some((number, argument.donated_to?)))
    }

    pub(super) fn sites(&self) -> Result<Vec<LibraryCall>> {
        let site = |site: &CallSite| {
            let call = CustomCall {
                target: site.target.clone(),
                config: site.config.to_setting()?,
                results: plain(&site.results),
                has_side_effect: false,
            };
            Ok(LibraryCall { call, operands: plain(&site.operands), location: Location::UNKNOWN })
        };
        self.library_calls.iter().map(site).collect()
    }
}

pub(super) fn placed(check: &ops::Check, place: &str) -> String {
    match place {
        "" => check.message.clone(),
        _ => format!("{} ({})", check.message, ops::Check::escape(place)),
    }
}

fn plain(types: &[TensorType]) -> Vec<Type> {
    types.iter().map(|ty| ty.0.clone()).collect()
}

#[doc(hidden)]
impl From<&LibraryCall> for CallSite {
    fn from(site: &LibraryCall) -> Self {
        let wrapped = |types: &[Type]| types.iter().cloned().map(TensorType).collect();
        Self {
            target: site.call.target.clone(),
            config: Config::new(&site.call.config),
            operands: wrapped(&site.operands),
            results: wrapped(&site.call.results),
        }
    }
}

impl From<TensorType> for SpelledType {
    fn from(TensorType(ty): TensorType) -> Self {
        Self { element: ty.element.name().into(), shape: ty.dims.to_vec() }
    }
}

impl TryFrom<SpelledType> for TensorType {
    type Error = Error;

    fn try_from(SpelledType { element, shape }: SpelledType) -> Result<Self> {
        let known = ElementType::ALL.iter().find(|known| known.name() == element);
        let unknown = || Error::new(format!("unknown element type {element:?}"));
        let ty = Type::new(*known.ok_or_else(unknown)?, &shape);
        ty.check_limits()?;
        Ok(Self(ty))
    }
}

impl Config {
    fn new(setting: &Setting) -> Self {
        match setting {
            &Setting::Bool(value) => Self::Bool(value),
            &Setting::Integer(value) => Self::Integer(value),
            &Setting::Float(bits) => Self::FloatBits(bits),
            Setting::Bytes(bytes) => Self::Bytes(bytes.clone()),
            Setting::Tensor(value) => {
                Self::Tensor(TensorType(value.ty().clone()), value.data().to_vec())
            }
            Setting::List(items) => Self::List(items.iter().map(Self::new).collect()),
            Setting::Dictionary(entries) => Self::Dictionary(
                entries.iter().map(|(key, value)| (key.clone(), Self::new(value))).collect(),
            ),
        }
    }

    fn to_setting(&self) -> Result<Setting> {
        Ok(match self {
            &Self::Bool(value) => Setting::Bool(value),
            &Self::Integer(value) => Setting::Integer(value),
            &Self::FloatBits(bits) => Setting::Float(bits),
            Self::Bytes(bytes) => Setting::Bytes(bytes.clone()),
            Self::Tensor(ty, data) => Setting::Tensor(Literal::new(ty.0.clone(), data.clone())?),
            Self::List(items) => {
                Setting::List(items.iter().map(Self::to_setting).collect::<Result<_>>()?)
            }
            Self::Dictionary(entries) => {
                let entry = |(key, value): (&String, &Self)| Ok((key.clone(), value.to_setting()?));
                Setting::Dictionary(entries.iter().map(entry).collect::<Result<_>>()?)
            }
        })
    }
}
