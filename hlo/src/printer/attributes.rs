//! The text of attributes and constants.

use std::fmt::{self, Display, Formatter, Write};

use crate::ops::{Convolution, CustomCall, IndexAxes, Setting, WindowAxis};
use crate::{ElementType, Kind, Literal, Op};

/// Larger constants are printed as hexadecimal bytes.
const MAX_LISTED_ELEMENTS: usize = 100;

pub(super) fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

pub(super) fn array(items: impl IntoIterator<Item = impl Display>) -> String {
    let items = list(items);
    if items.is_empty() { "array<i64>".into() } else { format!("array<i64: {items}>") }
}

fn integer(value: usize) -> String {
    format!("{value} : i64")
}

/// The attributes of an op in generic form.
pub(super) fn attributes(op: &Op, operand_ranks: &[usize]) -> Vec<(&'static str, String)> {
    let operand_rank = operand_ranks.first().copied().unwrap_or(0);
    let along =
        |window: &[WindowAxis], field: fn(&WindowAxis) -> usize| array(window.iter().map(field));
    match op {
        Op::Gather(op) => {
            let names = [
                "offset_dims",
                "collapsed_slice_dims",
                "operand_batching_dims",
                "start_indices_batching_dims",
                "start_index_map",
            ];
            vec![
                ("dimension_numbers", index_axes("gather", names, &op.axes)),
                ("slice_sizes", array(&op.sizes)),
            ]
        }
        Op::Scatter(op) => {
            let names = [
                "update_window_dims",
                "inserted_window_dims",
                "input_batching_dims",
                "scatter_indices_batching_dims",
                "scatter_dims_to_operand_dims",
            ];
            vec![("scatter_dimension_numbers", index_axes("scatter", names, &op.axes))]
        }
        Op::Size(op) => vec![("value", quoted(op.0.to_string().as_bytes()))],
        Op::Reduce(op) => vec![("dimensions", array(&op.axes))],
        Op::ReduceWindow(op) => vec![
            ("base_dilations", along(&op.window, |axis| axis.padding.interior + 1)),
            ("padding", edge_padding(&op.window)),
            ("window_dilations", along(&op.window, |axis| axis.dilation)),
            ("window_dimensions", array(op.window.iter().map(|axis| axis.size))),
            ("window_strides", along(&op.window, |axis| axis.stride)),
        ],
        Op::SelectAndScatter(op) => vec![
            ("padding", edge_padding(&op.window)),
            ("window_dimensions", array(op.window.iter().map(|axis| axis.size))),
            ("window_strides", along(&op.window, |axis| axis.stride)),
        ],
        Op::Convolution(op) => vec![
            ("batch_group_count", integer(op.batch_groups)),
            ("dimension_numbers", convolution_axes(op)),
            ("feature_group_count", integer(op.feature_groups)),
            ("lhs_dilation", along(&op.window, |axis| axis.padding.interior + 1)),
            ("padding", edge_padding(&op.window)),
            ("rhs_dilation", along(&op.window, |axis| axis.dilation)),
            ("window_strides", along(&op.window, |axis| axis.stride)),
        ],
        Op::Map(_) => vec![("dimensions", array(0..operand_rank))],
        Op::Sort(op) => vec![("dimension", integer(op.axis)), ("is_stable", "true".into())],
        Op::TopK(op) => vec![("k", integer(op.k))],
        Op::Fft(op) => vec![
            ("fft_length", array(&op.lengths)),
            ("fft_type", format!("#stablehlo<fft_type {}>", op.kind.name())),
        ],
        Op::Cholesky(op) => vec![("lower", op.lower.to_string())],
        Op::TriangularSolve(op) => vec![
            ("left_side", op.left_side.to_string()),
            ("lower", op.lower.to_string()),
            ("transpose_a", format!("#stablehlo<transpose {}>", op.transposition.name())),
            ("unit_diagonal", op.unit_diagonal.to_string()),
        ],
        Op::CustomCall(call) if call.target.starts_with("lapack_") => lapack(call, operand_ranks),
        Op::CustomCall(call) => {
            // Only the typed interface, version 4, may have a dictionary.
            let version = if matches!(call.config, Setting::Dictionary(_)) { 4 } else { 1 };
            vec![
                ("api_version", format!("{version} : i32")),
                ("backend_config", setting(&call.config)),
                ("call_target_name", quoted(call.target.as_bytes())),
                ("has_side_effect", call.has_side_effect.to_string()),
            ]
        }
        Op::Window(op) => vec![
            ("dilations", array(&op.dilations)),
            ("sizes", array(&op.sizes)),
            ("strides", array(&op.strides)),
        ],
        Op::Extension(op) => op.attributes(),
        _ => Vec::new(),
    }
}

/// XLA hands LAPACK its memory as it is, so it must be told that matrices are column-major. It also
/// checks the types of the options, which are letters but for two rows.
fn lapack(call: &CustomCall, operand_ranks: &[usize]) -> Vec<(&'static str, String)> {
    let layout = |rank: usize| {
        let mut axes: Vec<_> = (0..rank).rev().collect();
        if rank >= 2 && operand_ranks.iter().all(|&other| other <= rank) {
            axes.swap(0, 1);
        }
        format!("dense<[{}]> : tensor<{rank}xindex>", list(axes)).replace("[]", "")
    };
    let option = |(name, value): (&String, &Setting)| match (&name[..], value) {
        ("low" | "high", Setting::Integer(row)) => format!("{name} = {row} : i32"),
        (_, Setting::Integer(letter @ 0..=255)) => {
            format!("{} = {letter} : ui8", quoted(name.as_bytes()))
        }
        _ => format!("{} = {}", quoted(name.as_bytes()), setting(value)),
    };
    let options = if let Setting::Dictionary(options) = &call.config {
        list(options.iter().map(option))
    } else {
        String::new()
    };
    vec![
        ("api_version", "4 : i32".into()),
        ("backend_config", format!("{{{options}}}")),
        ("call_target_name", quoted(call.target.as_bytes())),
        ("has_side_effect", call.has_side_effect.to_string()),
        ("operand_layouts", format!("[{}]", list(operand_ranks.iter().copied().map(layout)))),
        ("result_layouts", format!("[{}]", list(call.results.iter().map(|ty| layout(ty.rank()))))),
    ]
}

fn index_axes(kind: &str, names: [&str; 5], axes: &IndexAxes) -> String {
    let lists = [
        &axes.window,
        &axes.collapsed,
        &axes.operand_batching,
        &axes.indices_batching,
        &axes.start_map,
    ];
    let fields = names
        .iter()
        .zip(lists)
        .filter(|(_, axes)| !axes.is_empty())
        .map(|(name, axes)| format!("{name} = {axes:?}"));
    format!(
        "#stablehlo.{kind}<{}>",
        list(fields.chain([format!("index_vector_dim = {}", axes.index_vector)]))
    )
}

fn edge_padding(window: &[WindowAxis]) -> String {
    let pairs =
        list(window.iter().map(|axis| format!("[{}, {}]", axis.padding.low, axis.padding.high)));
    let elements = if window.is_empty() { pairs } else { format!("[{pairs}]") };
    format!("dense<{elements}> : tensor<{}x2xi64>", window.len())
}

fn convolution_axes(op: &Convolution) -> String {
    let spatial = || (0..op.window.len()).map(|axis| axis.to_string());
    let activation = || ["b".into()].into_iter().chain(spatial()).chain(["f".into()]).collect();
    let layout = |axes: &[usize], labels: Vec<String>| {
        list(crate::ops::inverse_permutation(axes).iter().map(|&role| &labels[role]))
    };
    format!(
        "#stablehlo.conv<[{}]x[{}]->[{}]>",
        layout(&op.input, activation()),
        layout(&op.kernel, spatial().chain(["i".into(), "o".into()]).collect()),
        layout(&op.output, activation()),
    )
}

pub fn setting(value: &Setting) -> String {
    match value {
        Setting::Bool(value) => value.to_string(),
        Setting::Integer(value) => format!("{value} : i64"),
        Setting::Float(bits) => format!("{} : f64", element(ElementType::F64, (*bits).into())),
        Setting::Bytes(bytes) => quoted(bytes),
        Setting::Tensor(literal) => format!("{} : {}", Dense(literal), literal.ty()),
        Setting::List(items) => format!("[{}]", list(items.iter().map(setting))),
        Setting::Dictionary(entries) => {
            format!(
                "{{{}}}",
                list(entries.iter().map(|(key, value)| format!(
                    "{} = {}",
                    quoted(key.as_bytes()),
                    setting(value)
                )))
            )
        }
    }
}

pub fn quoted(bytes: &[u8]) -> String {
    let escape = |&byte: &u8| match byte {
        b' '..=b'~' if byte != b'"' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\{byte:02X}"),
    };
    format!("\"{}\"", bytes.iter().map(escape).collect::<String>())
}

/// One element, with just enough digits to be read back exactly.
fn element(ty: ElementType, bits: u128) -> String {
    match ty.kind() {
        Kind::Bool => (bits != 0).to_string(),
        Kind::Signed | Kind::Unsigned => ty.decode_i128(bits).to_string(),
        Kind::Complex => {
            let (part, width) = (ty.real(), ty.real().bits());
            format!(
                "({}, {})",
                element(part, bits & ((1 << width) - 1)),
                element(part, bits >> width)
            )
        }
        Kind::Float => {
            let value = ty.decode_f64(bits);
            if !value.is_finite() {
                return format!("0x{bits:0width$X}", width = 2 * ty.bytes());
            }
            // Readers go through f64, which can round an f32's shortest digits the wrong way.
            let short = format!("{:?}", value as f32);
            let reads_back = short.parse().is_ok_and(|read| ty.encode_f64(read) == bits);
            let digits = if reads_back { short } else { format!("{value:?}") };
            if digits.contains('.') { digits } else { digits.replace('e', ".0e") }
        }
    }
}

/// A constant's `dense<...>` attribute, without its type.
pub(super) struct Dense<'l>(pub &'l Literal);

impl Display for Dense<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let (literal, ty) = (self.0, self.0.ty());
        out.write_str("dense<")?;
        if let Some(splat) = literal.splat() {
            out.write_str(&element(ty.element, splat.bits(0)))?;
        } else if ty.len() > MAX_LISTED_ELEMENTS && ty.element.bits() >= 8 {
            const DIGITS: &[u8; 16] = b"0123456789ABCDEF";
            out.write_str("\"0x")?;
            for nibble in literal.data().iter().flat_map(|byte| [byte >> 4, byte & 15]) {
                out.write_char(DIGITS[usize::from(nibble)].into())?;
            }
            out.write_char('"')?;
        } else {
            // The number of elements in a list at each depth.
            let spans: Vec<_> =
                ty.dims.iter().zip(ty.strides()).map(|(size, stride)| size * stride).collect();
            let boundaries = |position: usize| {
                spans.iter().filter(|&&span| position.is_multiple_of(span)).count()
            };
            for (position, bits) in literal.elements().enumerate() {
                let separator = if position == 0 { "" } else { ", " };
                let (open, close) =
                    ("[".repeat(boundaries(position)), "]".repeat(boundaries(position + 1)));
                write!(out, "{separator}{open}{}{close}", element(ty.element, bits))?;
            }
        }
        out.write_char('>')
    }
}
