//! A custom call as XLA's handlers expect it, for a host that can find such handlers.

use crate::ops::{CustomCall, Setting};
use crate::{Dims, Type};

/// All such calls have one target, and this as their configuration. Their tensors are transposed into
/// the layouts that the handler asked for.
#[derive(Clone, Debug, PartialEq)]
pub struct Foreign {
    pub target: String,
    /// A dictionary in which each number is a tensor, so that it has a type. Or bytes, for the older interface.
    pub attributes: Setting,
    /// The shape of each operand and of each result as the handler knows it. A token has none, and is not passed.
    pub shapes: [Vec<Option<Dims>>; 2],
    /// Pairs of an operand and the result that it shares memory with, among those that are passed.
    pub aliases: Vec<[usize; 2]>,
    /// The only device that makes the call, if the others just get its results.
    pub device: Option<usize>,
}

impl Foreign {
    pub const TARGET: &str = "hlolift.foreign";
    /// JAX's callback that each device makes on its own blocks.
    pub const ON_BLOCKS: &str = "xla_ffi_partitioned_python_cpu_callback";
    /// Asks how its operand is split. That is answered when the program is compiled.
    pub const INSPECTION: &str = "InspectSharding";

    pub fn into_call(self, results: Vec<Type>, has_side_effect: bool) -> CustomCall {
        let sizes = |sizes: &[usize]| {
            Setting::List(sizes.iter().map(|&size| Setting::Integer(size as i64)).collect())
        };
        let shapes = |shapes: &[Option<Dims>]| {
            Setting::List(
                shapes
                    .iter()
                    .map(|dims| dims.as_deref().map_or(Setting::Bool(false), sizes))
                    .collect(),
            )
        };
        let entries = [
            ("target", Setting::Bytes(self.target.into())),
            ("attributes", self.attributes),
            ("operands", shapes(&self.shapes[0])),
            ("results", shapes(&self.shapes[1])),
            ("aliases", sizes(self.aliases.as_flattened())),
            ("device", sizes(self.device.as_slice())),
        ];
        let config = Setting::Dictionary(
            entries.into_iter().map(|(name, value)| (name.into(), value)).collect(),
        );
        CustomCall { target: Self::TARGET.into(), config, results, has_side_effect }
    }

    pub fn of_call(call: &CustomCall) -> Option<Self> {
        let (Setting::Dictionary(entries), Self::TARGET) = (&call.config, &*call.target) else {
            return None;
        };
        let list = |name: &str| {
            if let Setting::List(items) = entries.get(name)? { Some(items) } else { None }
        };
        let sizes =
            |items: &[Setting]| -> Option<Dims> {
                items
                    .iter()
                    .map(|item| {
                        if let &Setting::Integer(size) = item { size.try_into().ok() } else { None }
                    })
                    .collect()
            };
        let shape =
            |item: &Setting| if let Setting::List(items) = item { sizes(items) } else { None };
        let Setting::Bytes(target) = entries.get("target")? else { return None };
        Some(Self {
            target: String::from_utf8_lossy(target).into(),
            attributes: entries.get("attributes")?.clone(),
            shapes: [list("operands")?, list("results")?]
                .map(|items| items.iter().map(shape).collect()),
            aliases: sizes(list("aliases")?)?.as_chunks().0.into(),
            device: sizes(list("device")?)?.first().copied(),
        })
    }
}
