//! From VHLO's versioned ops to StableHLO's. VHLO writes every default out, flattens structs, and
//! has strings for symbols.

use std::sync::Arc;

use crate::source::{Attribute, Attributes, Name, Type};

/// The op that a VHLO op stands for. One without properties has had a single version.
pub fn op_name(versioned: &str, has_layout: bool) -> Option<Name> {
    let (name, _) =
        versioned.rsplit_once("_v").filter(|(_, number)| has_layout || *number == "1")?;
    let dialect = if matches!(name, "func" | "call") { "func" } else { "stablehlo" };
    Some(format!("{dialect}.{name}").into())
}

pub fn restore_attributes(op: &str, attributes: &mut Attributes) {
    let is_empty =
        |name| attributes.get(name).and_then(Attribute::list).is_some_and(<[_]>::is_empty);
    if op == "stablehlo.custom_call" && is_empty("operand_layouts") && is_empty("result_layouts") {
        attributes.0.retain(|(name, _)| !matches!(&**name, "operand_layouts" | "result_layouts"));
    }
    let symbol = |value: &Attribute| {
        value.text().map_or(value.clone(), |name| Attribute::Symbol(name.into()))
    };
    let mut channel = Attributes::default();
    attributes.0.retain_mut(|(name, value)| {
        match (&**name, &*value) {
            ("callee" | "decomposition", _) => *value = symbol(value),
            ("called_computations", Attribute::List(names)) => {
                *value = Attribute::List(names.iter().map(symbol).collect());
            }
            ("channel_id", _) => channel.push("handle", value.clone()),
            ("channel_type", _) => channel.push("type", value.clone()),
            _ => {}
        }
        match (&**name, &*value) {
            ("channel_id" | "channel_type", _) => false,
            ("sym_visibility", Attribute::String(visibility)) => !visibility.is_empty(),
            (_, Attribute::Type(Type::Opaque(ty))) => **ty != *"none",
            _ => true,
        }
    });
    if channel.0.iter().any(|(_, value)| value.integer() != Some(0)) {
        attributes.push("channel_handle", Attribute::Dictionary(Arc::new(channel)));
    }
    attributes.nest_structs(op);
}
