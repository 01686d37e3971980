//! The attributes of instructions, under StableHLO's names. Those that do not change a result,
//! such as metadata, shardings and precisions, are passed over.

use hlo::Result;

use super::{Cursor, Options, integers, list, name, raw_value};
use crate::read::xla::configuration;
use crate::source::{Attribute, Attributes, Integers};

/// The attributes that both spell alike.
const SHARED: &str = "batch_group_count collapsed_slice_dims dimensions epsilon exponent_bits \
    feature_group_count feature_index fft_length fft_type index index_vector_dim \
    input_batching_dims inserted_window_dims iota_dimension is_stable k largest left_side lower \
    mantissa_bits offset_dims operand_batching_dims replica_groups scatter_dims_to_operand_dims \
    scatter_indices_batching_dims slice_sizes source_target_pairs start_index_map \
    start_indices_batching_dims transpose_a unit_diagonal update_window_dims";

pub fn translate(opcode: &str, options: &Options) -> Result<Attributes> {
    let mut attributes = Attributes::default();
    for &(key, mut cursor) in &options.0 {
        let (cursor, into) = (&mut cursor, &mut attributes);
        match (opcode, key) {
            ("broadcast", "dimensions") => into.push("broadcast_dimensions", value(cursor)?),
            ("transpose", "dimensions") => into.push("permutation", value(cursor)?),
            ("all-gather", "dimensions") => into.push("all_gather_dim", only_axis(cursor)?),
            ("reduce-scatter", "dimensions") => into.push("scatter_dimension", only_axis(cursor)?),
            (
                "concatenate" | "sort" | "get-dimension-size" | "set-dimension-size",
                "dimensions",
            ) => {
                into.push("dimension", only_axis(cursor)?);
            }
            ("compare", "order" | "type") if cursor.sees("TOTAL") || cursor.sees("TOTALORDER") => {
                into.push("compare_type", Attribute::Keyword("TOTALORDER".into()));
            }
            ("call", "frontend_attributes") if options.is("is_composite", "true") => {
                let entries = list(cursor, ["{", "}"], |cursor| {
                    let key = name(cursor)?;
                    cursor.expect("=")?;
                    let start = cursor.position;
                    raw_value(cursor)?;
                    Ok((key, string(&mut Cursor::new(&cursor.text[..cursor.token_end], start))?))
                })?;
                entries.into_iter().for_each(|(key, value)| into.push(key, value));
            }
            ("compare", "direction") => into.push("comparison_direction", value(cursor)?),
            ("dot", "lhs_batch_dims") => into.push("lhs_batching_dimensions", value(cursor)?),
            ("dot", "rhs_batch_dims") => into.push("rhs_batching_dimensions", value(cursor)?),
            ("dot", "lhs_contracting_dims") => {
                into.push("lhs_contracting_dimensions", value(cursor)?)
            }
            ("dot", "rhs_contracting_dims") => {
                into.push("rhs_contracting_dimensions", value(cursor)?)
            }
            ("rng", "distribution") | ("rng-bit-generator", "algorithm") => {
                let case = name(cursor)?.trim_start_matches("rng_").to_uppercase();
                into.push(format!("rng_{key}"), Attribute::Keyword(case.into()));
            }
            ("dynamic-slice", "dynamic_slice_sizes") => into.push("slice_sizes", value(cursor)?),
            ("slice", "slice") => slice(cursor, into)?,
            ("pad", "padding") => padding(cursor, into)?,
            ("convolution", "dim_labels") => axis_labels(cursor, into)?,
            ("convolution" | "reduce-window" | "select-and-scatter", "window") => {
                window(opcode == "convolution", cursor, into)?;
            }
            ("custom-call", "custom_call_target") => into.push("call_target_name", string(cursor)?),
            ("custom-call", "custom_call_has_side_effect") => {
                into.push("has_side_effect", value(cursor)?)
            }
            ("custom-call", "backend_config") => {
                let is_typed = options.is("api_version", "API_VERSION_TYPED_FFI");
                let (name, value) = configuration(is_typed, string(cursor)?)?;
                into.push(name, value);
            }
            _ if SHARED.split(' ').any(|shared| shared == key) => into.push(key, value(cursor)?),
            _ => {}
        }
    }
    Ok(attributes)
}

fn value(cursor: &mut Cursor) -> Result<Attribute> {
    let mut ahead = *cursor;
    if ahead.eat("{") {
        let row = |cursor: &mut Cursor| Ok(Attribute::Integers(integers(cursor)?.into()));
        return match ahead.sees("{") {
            true => Ok(Attribute::List(list(cursor, ["{", "}"], row)?.into())),
            false => row(cursor),
        };
    }
    let token = raw_value(cursor)?;
    let parsed = token.parse().map(Attribute::Bool).ok();
    let parsed = parsed.or(token.parse().map(Attribute::Integer).ok());
    Ok(parsed
        .or(token.parse().map(Attribute::Float).ok())
        .unwrap_or(Attribute::Keyword(token.into())))
}

fn only_axis(cursor: &mut Cursor) -> Result<Attribute> {
    let before = *cursor;
    match integers(cursor)?[..] {
        [axis] => Ok(Attribute::Integer(axis)),
        _ => Err(before.expected("one dimension")),
    }
}

/// A string with C's escapes, or else a value as it stands.
fn string(cursor: &mut Cursor) -> Result<Attribute> {
    if !cursor.sees("\"") {
        return Ok(Attribute::String(cursor.rest().to_vec().into()));
    }
    let (mut source, mut bytes) = (cursor.quoted()?.bytes().peekable(), Vec::new());
    while let Some(byte) = source.next() {
        bytes.push(match source.next_if(|_| byte == b'\\') {
            Some(b'n') => b'\n',
            Some(b'r') => b'\r',
            Some(b't') => b'\t',
            Some(first @ b'0'..=b'3') => {
                let digits =
                    std::iter::from_fn(|| source.next_if(|byte| matches!(byte, b'0'..=b'7')));
                digits.take(2).fold(first - b'0', |code, digit| code << 3 | (digit - b'0'))
            }
            escaped => escaped.unwrap_or(byte),
        });
    }
    Ok(Attribute::String(bytes.into()))
}

fn push_columns(into: &mut Attributes, names: [&str; 3], rows: &[[i64; 3]]) {
    for (column, name) in names.into_iter().enumerate() {
        into.push(name, Attribute::Integers(rows.iter().map(|row| row[column]).collect()));
    }
}

/// `{[0:4], [1:9:2]}`
fn slice(cursor: &mut Cursor, into: &mut Attributes) -> Result<()> {
    let ranges = list(cursor, ["{", "}"], |cursor| {
        cursor.expect("[")?;
        let start = cursor.integer()?;
        cursor.expect(":")?;
        let range = [start, cursor.integer()?, if cursor.eat(":") { cursor.integer()? } else { 1 }];
        cursor.expect("]").map(|()| range)
    })?;
    push_columns(into, ["start_indices", "limit_indices", "strides"], &ranges);
    Ok(())
}

/// `1_2x0_0`: a group of numbers for each axis. `lengths` says how many a group may have.
fn groups(cursor: &mut Cursor, lengths: &[usize]) -> Result<Vec<Integers>> {
    let before = *cursor;
    let group = |text: &str| {
        let numbers: Integers =
            text.split('_').map(|number| number.parse().ok()).collect::<Option<_>>()?;
        lengths.contains(&numbers.len()).then_some(numbers)
    };
    let groups: Option<_> = raw_value(cursor)?.split('x').map(group).collect();
    groups.ok_or_else(|| before.expected("numbers for each axis, with `x` between the axes"))
}

fn padding(cursor: &mut Cursor, into: &mut Attributes) -> Result<()> {
    let row = |group: &Integers| [group[0], group[1], group.get(2).copied().unwrap_or(0)];
    let rows: Vec<_> = groups(cursor, &[2, 3])?.iter().map(row).collect();
    push_columns(into, ["edge_padding_low", "edge_padding_high", "interior_padding"], &rows);
    Ok(())
}

/// `{size=3x3 stride=2x2 pad=0_1x0_1}`
fn window(is_convolution: bool, cursor: &mut Cursor, into: &mut Attributes) -> Result<()> {
    cursor.expect("{")?;
    while !cursor.eat("}") {
        let before = *cursor;
        let name = match (name(cursor)?, is_convolution) {
            ("size", _) => "window_dimensions",
            ("stride", _) => "window_strides",
            ("pad", _) => "padding",
            ("lhs_dilate", true) => "lhs_dilation",
            ("rhs_dilate", true) => "rhs_dilation",
            ("rhs_reversal", true) => "window_reversal",
            ("lhs_dilate", false) => "base_dilations",
            ("rhs_dilate", false) => "window_dilations",
            _ => return Err(before.expected("a field of the window")),
        };
        cursor.expect("=")?;
        let value = match name {
            "padding" => Attribute::List(
                groups(cursor, &[2])?.into_iter().map(Attribute::Integers).collect(),
            ),
            _ => Attribute::Integers(groups(cursor, &[1])?.into_iter().flatten().collect()),
        };
        into.push(name, value);
    }
    Ok(())
}

/// `b01f_01io->b01f`
fn axis_labels(cursor: &mut Cursor, into: &mut Attributes) -> Result<()> {
    let before = *cursor;
    let wrong = || before.expected("labels such as `b01f_01io->b01f`");
    let (input, rest) = raw_value(cursor)?.split_once('_').ok_or_else(wrong)?;
    let (kernel, output) = rest.split_once("->").ok_or_else(wrong)?;
    let image = [('b', "batch"), ('f', "feature")];
    let filter = [('i', "input_feature"), ('o', "output_feature")];
    for (tensor, labels, roles) in
        [("input", input, image), ("kernel", kernel, filter), ("output", output, image)]
    {
        let axis = |label: char| labels.find(label).map(|axis| axis as i64).ok_or_else(wrong);
        for (label, role) in roles {
            into.push(format!("{tensor}_{role}_dimension"), Attribute::Integer(axis(label)?));
        }
        let spatial: Result<_> = ('0'..='9').take(labels.len() - 2).map(axis).collect();
        into.push(format!("{tensor}_spatial_dimensions"), Attribute::Integers(spatial?));
    }
    Ok(())
}
