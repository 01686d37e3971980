//! The attributes of instructions, under StableHLO's names.

use bytes::Bytes;
use hlo::{Error, Result};

use super::messages::{GatherAxes, Instruction, WindowAxis};
use crate::source::Attribute::{self, Bool, Integer};
use crate::source::Attributes;

/// The `api_version` of a typed call.
const TYPED_FFI: i32 = 4;

/// What StableHLO calls the fields of [`GatherAxes`], in their order.
const GATHER: &str = "offset_dims collapsed_slice_dims start_index_map index_vector_dim \
    operand_batching_dims start_indices_batching_dims";
const SCATTER: &str = "update_window_dims inserted_window_dims scatter_dims_to_operand_dims \
    index_vector_dim input_batching_dims scatter_indices_batching_dims";

type Named = Vec<(&'static str, Attribute)>;

fn list(values: &[i64]) -> Attribute {
    Attribute::Integers(values.into())
}

fn column<T>(rows: &[T], field: impl Fn(&T) -> i64) -> Attribute {
    Attribute::Integers(rows.iter().map(field).collect())
}

fn case(
    name: &'static str,
    number: i32,
    first: i32,
    cases: &[&str],
) -> Result<(&'static str, Attribute)> {
    let unknown = || Error::new(format!("`{name}` has the unknown value {number}"));
    let case = cases.get(number.wrapping_sub(first) as usize).ok_or_else(unknown)?;
    Ok((name, Attribute::Keyword((*case).into())))
}

/// `payloads` are the module's, which configurations may refer to.
pub fn translate(own: &Instruction, payloads: &[Bytes]) -> Result<Attributes> {
    let only_axis = || match own.dimensions[..] {
        [axis] => Ok(Integer(axis)),
        _ => Err(Error::new("expected one dimension")),
    };
    let named = match &*own.opcode {
        "broadcast" => vec![("broadcast_dimensions", list(&own.dimensions))],
        "transpose" => vec![("permutation", list(&own.dimensions))],
        "reduce" | "reverse" => vec![("dimensions", list(&own.dimensions))],
        "map" => vec![("dimensions", list(&Vec::from_iter(0..own.shape.dimensions.len() as i64)))],
        "concatenate" | "get-dimension-size" | "set-dimension-size" => {
            vec![("dimension", only_axis()?)]
        }
        "iota" => vec![("iota_dimension", only_axis()?)],
        "sort" => vec![("dimension", only_axis()?), ("is_stable", Bool(own.is_stable))],
        "topk" => vec![("k", Integer(own.k)), ("largest", Bool(own.largest))],
        "get-tuple-element" => vec![("index", Integer(own.tuple_index))],
        "dynamic-slice" => vec![("slice_sizes", list(&own.dynamic_slice_sizes))],
        "slice" => vec![
            ("start_indices", column(&own.slice, |axis| axis.start)),
            ("limit_indices", column(&own.slice, |axis| axis.limit)),
            ("strides", column(&own.slice, |axis| axis.stride)),
        ],
        "pad" => vec![
            ("edge_padding_low", column(&own.padding.axes, |axis| axis.low)),
            ("edge_padding_high", column(&own.padding.axes, |axis| axis.high)),
            ("interior_padding", column(&own.padding.axes, |axis| axis.interior)),
        ],
        "compare" => {
            let is_total = own.comparison_order == "TOTAL" || own.comparison_type == "TOTALORDER";
            let mut named = vec![(
                "comparison_direction",
                Attribute::Keyword((*own.comparison_direction).into()),
            )];
            named.extend(
                is_total.then(|| ("compare_type", Attribute::Keyword("TOTALORDER".into()))),
            );
            named
        }
        "dot" => vec![
            ("lhs_batching_dimensions", list(&own.dot.lhs_batching)),
            ("rhs_batching_dimensions", list(&own.dot.rhs_batching)),
            ("lhs_contracting_dimensions", list(&own.dot.lhs_contracting)),
            ("rhs_contracting_dimensions", list(&own.dot.rhs_contracting)),
        ],
        "convolution" => convolution(own),
        "reduce-window" | "select-and-scatter" => {
            window(&own.window.axes, ["base_dilations", "window_dilations"])
        }
        "gather" => {
            [gather(&own.gather, GATHER), vec![("slice_sizes", list(&own.gather_slice_sizes))]]
                .concat()
        }
        "scatter" => gather(&own.scatter, SCATTER),
        "reduce-precision" => vec![
            ("exponent_bits", Integer(own.exponent_bits.into())),
            ("mantissa_bits", Integer(own.mantissa_bits.into())),
        ],
        "batch-norm-grad" | "batch-norm-inference" | "batch-norm-training" => vec![
            ("epsilon", Attribute::Float(own.epsilon.into())),
            ("feature_index", Integer(own.feature_index)),
        ],
        "fft" => vec![
            case("fft_type", own.fft_type, 0, &["FFT", "IFFT", "RFFT", "IRFFT"])?,
            ("fft_length", list(&own.fft_length)),
        ],
        "cholesky" => vec![("lower", Bool(own.cholesky.lower))],
        "triangular-solve" => {
            let options = &own.triangular_solve;
            vec![
                ("left_side", Bool(options.left_side)),
                ("lower", Bool(options.lower)),
                ("unit_diagonal", Bool(options.unit_diagonal)),
                case(
                    "transpose_a",
                    options.transpose_a,
                    1,
                    &["NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"],
                )?,
            ]
        }
        "rng" => vec![case("rng_distribution", own.distribution, 1, &["UNIFORM", "NORMAL"])?],
        "rng-bit-generator" => {
            vec![case("rng_algorithm", own.rng_algorithm, 0, &["DEFAULT", "THREE_FRY", "PHILOX"])?]
        }
        "all-reduce" | "all-to-all" | "collective-broadcast" => vec![devices(own)],
        "all-gather" => vec![devices(own), ("all_gather_dim", only_axis()?)],
        "reduce-scatter" => vec![devices(own), ("scatter_dimension", only_axis()?)],
        "collective-permute" => {
            let pairs = own.source_target_pairs.iter().map(|pair| list(&[pair.first, pair.second]));
            vec![("source_target_pairs", Attribute::List(pairs.collect()))]
        }
        "custom-call" => custom_call(own, payloads)?,
        "call" if own.is_composite => {
            let entries = own.frontend_attributes.entries.iter();
            let entries =
                entries.map(|own| ((*own.key).into(), Attribute::String(own.value.clone())));
            return Ok(Attributes(entries.collect()));
        }
        _ => Vec::new(),
    };
    Ok(Attributes(named.into_iter().map(|(name, value)| (name.into(), value)).collect()))
}

/// `dilations` name those of the input and of the window.
fn window(axes: &[WindowAxis], dilations: [&'static str; 2]) -> Named {
    vec![
        ("window_dimensions", column(axes, |axis| axis.size)),
        ("window_strides", column(axes, |axis| axis.stride)),
        (
            "padding",
            Attribute::List(axes.iter().map(|axis| list(&[axis.low, axis.high])).collect()),
        ),
        (dilations[0], column(axes, |axis| axis.base_dilation)),
        (dilations[1], column(axes, |axis| axis.window_dilation)),
    ]
}

fn convolution(own: &Instruction) -> Named {
    let (axes, mut named) =
        (&own.convolution, window(&own.window.axes, ["lhs_dilation", "rhs_dilation"]));
    named.extend([
        ("window_reversal", column(&own.window.axes, |axis| axis.is_reversed.into())),
        // Older files leave these out.
        ("feature_group_count", Integer(own.feature_group_count.max(1))),
        ("batch_group_count", Integer(own.batch_group_count.max(1))),
        ("input_batch_dimension", Integer(axes.input_batch)),
        ("input_feature_dimension", Integer(axes.input_feature)),
        ("input_spatial_dimensions", list(&axes.input_spatial)),
        ("kernel_input_feature_dimension", Integer(axes.kernel_input)),
        ("kernel_output_feature_dimension", Integer(axes.kernel_output)),
        ("kernel_spatial_dimensions", list(&axes.kernel_spatial)),
        ("output_batch_dimension", Integer(axes.output_batch)),
        ("output_feature_dimension", Integer(axes.output_feature)),
        ("output_spatial_dimensions", list(&axes.output_spatial)),
    ]);
    named
}

fn gather(axes: &GatherAxes, names: &'static str) -> Named {
    let values = [
        list(&axes.window),
        list(&axes.collapsed),
        list(&axes.index_map),
        Integer(axes.index_vector),
        list(&axes.operand_batching),
        list(&axes.indices_batching),
    ];
    names.split(' ').zip(values).collect()
}

/// Groups that are given as a grid or a mesh are no list, which the lowering refuses.
fn devices(own: &Instruction) -> (&'static str, Attribute) {
    let is_wide = own.device_grid.as_ref().is_some_and(|grid| grid.first > 1 || grid.second > 1);
    let groups = own.replica_groups.iter().chain(&own.device_list.groups);
    let groups = Attribute::List(groups.map(|group| list(&group.ids)).collect());
    ("replica_groups", if is_wide || own.device_mesh.is_some() { Attribute::Unit } else { groups })
}

fn custom_call(own: &Instruction, payloads: &[Bytes]) -> Result<Named> {
    let configuration = match &own.config_payload {
        Some(payload) => {
            let shared = || payloads.get(payload.id? as usize);
            let found = payload.value.as_ref().or_else(shared);
            found.ok_or_else(|| Error::new("the module lacks this call's configuration"))?
        }
        None => &own.backend_config,
    };
    Ok(vec![
        ("call_target_name", Attribute::String(own.custom_call_target.clone().into())),
        ("has_side_effect", Bool(own.has_side_effect)),
        crate::read::xla::configuration(
            own.api_version == TYPED_FFI,
            Attribute::String(configuration.clone()),
        )?,
    ])
}
