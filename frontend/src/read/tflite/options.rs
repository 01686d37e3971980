//! An operator's options, as the attributes that its op has in MLIR.

use std::sync::Arc;

use hlo::{Error, Result};

use super::{flexbuffer, subgraph};
use crate::read::flatbuffer::Table;
use crate::source::{Attribute, Attributes};
use Kind::*;

#[derive(Clone, Copy)]
enum Kind {
    /// Of 32 bits, with its default.
    Int(i64),
    Long,
    Flag(bool),
    Float,
    /// An enum, with its width in bytes.
    Case(usize, &'static [&'static str]),
    /// A list, with the width of its elements.
    Ints(usize),
    /// A flat list of amounts before and after each axis.
    Pairs,
    Floats,
    Text,
    /// A map in a FlexBuffer.
    Scalars,
    /// The number of a subgraph that the op calls.
    Function,
    Functions,
    /// The number of a subgraph that is the op's region.
    Region,
    Unused,
}

type Field = (&'static str, Kind);
/// Tags, and the fields that their tables have.
type Member = (&'static [usize], &'static [Field]);

const ACTIVATION: Field = (
    "fused_activation_function",
    Case(1, &["NONE", "RELU", "RELU_N1_TO_1", "RELU6", "TANH", "SIGN_BIT"]),
);
const PADDING: Field = ("padding", Case(1, &["SAME", "VALID"]));
const STRIDE_W: Field = int("stride_w");
const STRIDE_H: Field = int("stride_h");
const DILATION_W: Field = ("dilation_w_factor", Int(1));
const DILATION_H: Field = ("dilation_h_factor", Int(1));
const CELL_CLIP: Field = ("cell_clip", Float);
const PROJECTION_CLIP: Field = ("proj_clip", Float);
const TABLE_TYPES: &[&str] = &[
    "FLOAT32",
    "FLOAT16",
    "INT32",
    "UINT8",
    "INT64",
    "STRING",
    "BOOL",
    "INT16",
    "COMPLEX64",
    "INT8",
    "FLOAT64",
];
const UNUSED: Field = ("", Unused);
const REGION: Field = ("", Region);

const fn int(name: &'static str) -> Field {
    (name, Int(0))
}

const fn flag(name: &'static str) -> Field {
    (name, Flag(false))
}

const fn longs(name: &'static str) -> Field {
    (name, Ints(8))
}

/// The members of the union `BuiltinOptions` that matter, by their tags. Fields are in slot order.
#[rustfmt::skip]
const FIRST_UNION: &[Member] = &[
    (&[1], &[PADDING, STRIDE_W, STRIDE_H, ACTIVATION, DILATION_W, DILATION_H]),
    (&[2], &[PADDING, STRIDE_W, STRIDE_H, UNUSED, ACTIVATION, DILATION_W, DILATION_H]),
    (&[5], &[PADDING, STRIDE_W, STRIDE_H, int("filter_width"), int("filter_height"), ACTIVATION]),
    (&[6], &[int("rank"), ACTIVATION]),
    (&[7, 11, 12, 21, 28, 29], &[ACTIVATION]),
    (&[8], &[
        ACTIVATION, ("weights_format", Case(1, &["DEFAULT", "SHUFFLED4x16INT8"])),
        flag("keep_num_dims"),
    ]),
    (&[9], &[("beta", Float)]),
    (&[10], &[int("axis"), ACTIVATION]),
    (&[13], &[int("radius"), ("bias", Float), ("alpha", Float), ("beta", Float)]),
    (&[14], &[ACTIVATION, CELL_CLIP, PROJECTION_CLIP, ("kernel_type", Case(1, &["FULL", "BASIC"]))]),
    (&[15], &[UNUSED, UNUSED, flag("align_corners"), flag("half_pixel_centers")]),
    (&[16], &[("callee", Function)]),
    (&[17], &[("new_shape", Ints(4))]),
    (&[19, 94], &[int("block_size")]),
    (&[20], &[("combiner", Case(1, &["SUM", "MEAN", "SQRTN"]))]),
    (&[23], &[int("axis"), int("batch_dims")]),
    (&[27], &[flag("keep_dims")]),
    (&[30], &[("squeeze_dims", Ints(4))]),
    (&[31], &[flag("time_major"), ACTIVATION]),
    (&[32], &[
        int("begin_mask"), int("end_mask"), int("ellipsis_mask"), int("new_axis_mask"),
        int("shrink_axis_mask"), flag("offset"),
    ]),
    (&[49], &[PADDING, STRIDE_W, STRIDE_H, ACTIVATION]),
    (&[58], &[("min", Float), ("max", Float), int("num_bits"), flag("narrow_range")]),
    (&[59, 64], &[UNUSED, int("axis")]),
    (&[61], &[int("axis")]),
    (&[69], &[
        ACTIVATION, CELL_CLIP, PROJECTION_CLIP, flag("merge_outputs"), ("time_major", Flag(true)),
    ]),
    (&[70], &[flag("time_major"), ACTIVATION, flag("merge_outputs")]),
    (&[71], &[
        ACTIVATION, CELL_CLIP, PROJECTION_CLIP, flag("time_major"), UNUSED,
        flag("diagonal_recurrent_tensors"),
    ]),
    (&[74], &[flag("align_corners"), flag("half_pixel_centers")]),
    (&[75], &[("alpha", Float)]),
    (&[77], &[("mode", Case(1, &["REFLECT", "SYMMETRIC"]))]),
    (&[87], &[int("seq_dim"), int("batch_dim")]),
    (&[92], &[("then_branch", Function), ("else_branch", Function)]),
    (&[93], &[("cond", Function), ("body", Function)]),
    (&[101], &[flag("adj_x"), flag("adj_y")]),
    (&[102], &[flag("exclusive"), flag("reverse")]),
    (&[103], &[("session_init_function", Function)]),
    (&[106], &[
        PADDING, int("stride_d"), STRIDE_W, STRIDE_H, ACTIVATION, ("dilation_d_factor", Int(1)),
        DILATION_W, DILATION_H,
    ]),
    (&[107], &[int("table_id"), ("key_dtype", Case(1, TABLE_TYPES)), ("value_dtype", Case(1, TABLE_TYPES))]),
    (&[111], &[("container", Text), ("shared_name", Text)]),
    (&[114], &[("seed", Long), ("seed2", Long)]),
    (&[115], &[("boundaries", Floats)]),
    (&[116], &[flag("approximate")]),
];

/// As [`FIRST_UNION`], for `BuiltinOptions2`.
#[rustfmt::skip]
const SECOND_UNION: &[Member] = &[
    (&[1], &[("dimension", Long)]),
    (&[2], &[longs("broadcast_dimensions")]),
    (&[3], &[longs("start_indices"), longs("limit_indices"), longs("strides")]),
    (&[4], &[
        longs("window_strides"), ("padding", Pairs), longs("lhs_dilation"), longs("rhs_dilation"),
        ("window_reversal", Ints(1)), ("input_batch_dimension", Long),
        ("input_feature_dimension", Long), longs("input_spatial_dimensions"),
        ("kernel_input_feature_dimension", Long), ("kernel_output_feature_dimension", Long),
        longs("kernel_spatial_dimensions"), ("output_batch_dimension", Long),
        ("output_feature_dimension", Long), longs("output_spatial_dimensions"),
        ("feature_group_count", Long), ("batch_group_count", Long),
    ]),
    (&[5], &[("call_target_name", Text), flag("has_side_effect"), ("backend_config", Text)]),
    (&[6], &[longs("dimensions"), REGION]),
    (&[7], &[
        UNUSED, longs("update_window_dims"), longs("inserted_window_dims"),
        longs("scatter_dims_to_operand_dims"), ("index_vector_dim", Long), UNUSED, REGION,
    ]),
    (&[8], &[
        ("comparison_direction", Case(4, &["EQ", "NE", "GE", "GT", "LE", "LT"])),
        ("compare_type", Case(4, &["NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"])),
    ]),
    (&[9], &[longs("slice_sizes")]),
    (&[10], &[longs("edge_padding_low"), longs("edge_padding_high"), longs("interior_padding")]),
    (&[11], &[("iota_dimension", Long)]),
    (&[12], &[
        longs("lhs_batching_dimensions"), longs("rhs_batching_dimensions"),
        longs("lhs_contracting_dimensions"), longs("rhs_contracting_dimensions"),
    ]),
    (&[13], &[
        longs("window_dimensions"), longs("window_strides"), longs("base_dilations"),
        longs("window_dilations"), ("padding", Pairs), REGION,
    ]),
    (&[14], &[("dimension", Long), flag("is_stable"), REGION]),
    (&[15], &[("cond", Function), ("body", Function)]),
    (&[16], &[
        longs("offset_dims"), longs("collapsed_slice_dims"), longs("start_index_map"),
        ("index_vector_dim", Long), longs("slice_sizes"),
    ]),
    (&[17], &[longs("permutation")]),
    (&[19], &[("rng_algorithm", Case(1, &["DEFAULT", "PHILOX", "THREE_FRY"]))]),
    (&[20], &[(
        "reduce_function",
        Case(4, &["UNSUPPORTED", "ADD", "MUL", "MINIMUM", "MAXIMUM", "ALL", "ANY"]),
    )]),
    (&[21], &[
        ("name", Text), ("decomposition", Function), ("composite_attributes", Scalars), UNUSED,
        int("version"),
    ]),
    (&[23], &[("branches", Functions)]),
];

/// The slots of an operator that hold each union's tag. Its table is in the next.
const UNIONS: [(usize, &[Member]); 2] = [(3, FIRST_UNION), (11, SECOND_UNION)];

#[derive(Default)]
pub struct Options {
    pub attributes: Attributes,
    /// The subgraphs that the attributes name.
    pub callees: Vec<usize>,
    pub region: Option<usize>,
    /// How many elements its lists and texts have.
    pub size: usize,
}

impl Options {
    pub fn read(operator: Table) -> Result<Self> {
        let mut options = Self::default();
        for (slot, members) in UNIONS {
            let tag = operator.number(slot, 1)?;
            let member = members.iter().find(|(tags, _)| tags.contains(&tag));
            let (Some((_, fields)), Some(table)) = (member, operator.table(slot + 1)?) else {
                continue;
            };
            for (slot, &(name, kind)) in fields.iter().enumerate() {
                if let Some(value) = options.field(table, slot, (name, kind))? {
                    options.attributes.push(name, value);
                }
            }
        }
        Ok(options)
    }

    fn field(&mut self, table: Table, slot: usize, field: Field) -> Result<Option<Attribute>> {
        let (name, kind) = field;
        if matches!(kind, Ints(_) | Pairs | Floats | Text | Scalars | Functions) {
            self.size += table.vector(slot, 1)?.len();
        }
        let mut symbol = |number| {
            self.callees.push(number);
            Attribute::Symbol(subgraph::name(number))
        };
        Ok(Some(match kind {
            Int(default) => Attribute::Integer(table.integer(slot, 4, default)?),
            Long => Attribute::Integer(table.integer(slot, 8, 0)?),
            Flag(default) => Attribute::Bool(table.integer(slot, 1, default.into())? != 0),
            Float => Attribute::Float(f32::from_bits(table.number(slot, 4)? as u32).into()),
            Case(width, cases) => {
                let number = table.number(slot, width)?;
                let unknown = || Error::new(format!("`{name}` has the unknown value {number}"));
                Attribute::Keyword(Arc::from(*cases.get(number).ok_or_else(unknown)?))
            }
            Ints(width) => Attribute::Integers(table.integers(slot, width)?.into()),
            Pairs => {
                let amounts = table.integers(slot, 8)?;
                let pairs = amounts.chunks(2).map(|pair| Attribute::Integers(pair.into()));
                Attribute::List(pairs.collect())
            }
            Floats => {
                Attribute::List(table.floats(slot)?.into_iter().map(Attribute::Float).collect())
            }
            Text => Attribute::String(table.text(slot)?.to_vec().into()),
            Scalars => flexbuffer::dictionary(table.text(slot)?),
            Function => symbol(table.number(slot, 4)?),
            Functions => Attribute::List(table.numbers(slot, 4)?.into_iter().map(symbol).collect()),
            Region => {
                self.region = Some(table.number(slot, 4)?);
                return Ok(None);
            }
            Unused => return Ok(None),
        }))
    }
}
