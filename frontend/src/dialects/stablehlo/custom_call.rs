//! Custom calls. Some targets are formulas in disguise; the rest stay calls into a library.

use hlo::ops::{
    Check, Compare, CustomCall, Direction, ReduceWindow, Setting, Sort, TopK, inverse_permutation,
    other_axes,
};
use hlo::{Builder, Dim, ElementType, Error, Node, Op, Result, Tensor, require};

use super::library::bit_generator;
use super::reduction::{compared_types, scalars, top_k};
use super::{foreign, namesakes, window};
use crate::dialects::{Lowering, identity, many, one, pass_through};
use crate::lower::{Source, Tensors};
use crate::math::image::{Resize, Sampling};
use crate::math::{indexing, special};
use crate::source::{Attribute, Attributes, Type};

pub const OPS: &[Lowering] = &[many("custom_call", custom_call)
    .syntax("$call_target_name ( % )")
    .on_any_types()
    .reading_sizes()];

pub const TARGETS: &[Lowering] = &[
    identity("Sharding"),
    many("SPMDFullToShardShape", on_one_partition),
    many("SPMDShardToFullShape", on_one_partition),
    // The function is what the call means. How its author would share it out is only quicker.
    many("CustomSPMDPartitioning", |op| {
        let function = op.function(called_computation(op)?)?;
        op.scope.tensors(&op.frame.call(op.scope, op.op, function, op.values.clone())?)
    }),
    identity("LayoutConstraint"),
    identity("annotate_device_placement"),
    // It asks that its operand be computed, which no result can tell.
    many("dce_sink", |_| Ok(Tensors::new())),
    one("cpu_lgamma_ffi", |op| op.operands().map(|[x]| special::lgamma(x))),
    one("cpu_digamma_ffi", |op| op.operands().map(|[x]| special::digamma(x))),
    many("ApproxTopK", |op| {
        approximate_top_k(op, &op.operands, options(op)?.size("top_k")?.into())
    }),
    many("shape_assertion", shape_assertion),
    one("tf.ResizeBilinear", resize_bilinear),
    many("stablehlo.dynamic_top_k", dynamic_top_k),
    many("stablehlo.dynamic_approx_top_k", |op| {
        last_size(op).and_then(|(rest, k)| approximate_top_k(op, rest, k))
    }),
    many("stablehlo.dynamic_reduce_window", dynamic_reduce_window),
    many("stablehlo.dynamic_rng_bit_generator", |op| {
        let dims = op.open_sizes(op.operands::<2>()?[1], "the shape")?;
        crate::limits::check_shape(&dims)?;
        bit_generator(op, hlo::Shape { element: op.result_type(1)?.storage()?, dims })
    }),
];

/// The `api_version` whose configuration is a dictionary.
const TYPED_FFI: i64 = 4;

fn custom_call<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let target = op.text("call_target_name")?;
    if let Some(lowering) = TARGETS.iter().find(|lowering| lowering.name == target) {
        return op.apply(lowering);
    }
    if let Some(results) = namesakes::lower(op, target, "mhlo.attributes")? {
        return Ok(results);
    }
    check_layouts(op)?;
    check_aliases(op)?;
    if let Some(config) = op.get("backend_config") {
        let is_typed = op.integer_or("api_version", 1)? == TYPED_FFI;
        require!(
            config.dictionary().is_some() == is_typed || config.text() == Some(""),
            "expected `backend_config` to be a dictionary for api_version {TYPED_FFI}, and else a string"
        );
    }
    let config = op.get("mhlo.backend_config").or(op.get("backend_config"));
    let config = config.map_or(Ok(Setting::Bytes(Vec::new())), setting)?;

    // With symbolic shapes, JAX passes the shape of each result as one more operand.
    let shape_operands = op.sizes_or_empty("indices_of_shape_operands")?;
    let mut results = Vec::new();
    for (number, ty) in Type::flatten(op.result_types())?.into_iter().enumerate() {
        results.push(match shape_operands.get(number).and_then(|&i| op.operands.get(i)) {
            Some(&shape) => hlo::Type::new(ty.storage()?, &op.const_sizes(shape, "the shape")?),
            None => ty.to_static()?,
        });
    }
    let operands = op.operands.iter().enumerate().filter(|(i, _)| !shape_operands.contains(i));
    let has_side_effect = op.flag_or("has_side_effect", false)?;
    let call = CustomCall { target: target.into(), config, results, has_side_effect };
    let operands: Tensors = operands.map(|(_, &operand)| operand).collect();
    if foreign::is_foreign(op, target) {
        foreign::call(op, call, &operands)
    } else {
        op.add_many(call, &operands)
    }
}

fn on_one_partition<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    require!(
        op.grid().partitions == 1,
        "hlolift reads Shardy's shardings, not GSPMD's: set `jax_use_shardy_partitioner`"
    );
    pass_through(op)
}

pub fn setting(attribute: &Attribute) -> Result<Setting> {
    let text = |text: &str| Setting::Bytes(text.into());
    Ok(match attribute {
        Attribute::Unit => Setting::Bool(true),
        Attribute::Bool(value) => Setting::Bool(*value),
        Attribute::Integer(value) => Setting::Integer(*value),
        Attribute::Float(value) => Setting::Float(value.to_bits()),
        Attribute::String(bytes) => Setting::Bytes(bytes.to_vec()),
        Attribute::Keyword(name) | Attribute::Symbol(name) | Attribute::Opaque(name) => text(name),
        Attribute::Type(ty) => text(&ty.to_string()),
        Attribute::Integers(values) => {
            Setting::List(values.iter().copied().map(Setting::Integer).collect())
        }
        Attribute::List(items) => Setting::List(items.iter().map(setting).collect::<Result<_>>()?),
        Attribute::Dictionary(entries) => {
            let entry =
                |(name, value): &(crate::source::Name, _)| Ok((name.to_string(), setting(value)?));
            Setting::Dictionary(entries.0.iter().map(entry).collect::<Result<_>>()?)
        }
        Attribute::Dense(dense) if *dense.value.ty() == dense.ty => {
            Setting::Tensor(dense.value.clone())
        }
        Attribute::Dense(dense) => {
            const MAX_SPLAT_BYTES: usize = 1 << 24;
            require!(
                dense.ty.bytes() <= MAX_SPLAT_BYTES,
                "{} is too large for a setting",
                dense.ty
            );
            Setting::Tensor(hlo::Literal::new(
                dense.ty.clone(),
                dense.value.data().repeat(dense.ty.len()),
            )?)
        }
        Attribute::Elided(name) => {
            return Err(Error::new(format!("the data of `{name}` is elided")));
        }
    })
}

/// Layouts only say how XLA would pass memory, so they are checked and then ignored.
fn check_layouts(op: &Source) -> Result<()> {
    let layouts = |name| op.optional(name, "a list of layouts", Attribute::rows);
    let (operand_layouts, result_layouts) =
        match (layouts("operand_layouts")?, layouts("result_layouts")?) {
            (None, None) => return Ok(()),
            (Some(operands), Some(results)) => (operands, results),
            _ => {
                return Err(Error::new(
                    "expected layouts for both operands and results, or neither",
                ));
            }
        };
    let results = match op.result_types().collect::<Vec<_>>()[..] {
        [Type::Tuple(tuple)] => tuple.items.iter().collect(),
        ref results => results.to_vec(),
    };
    for (layouts, types) in
        [(operand_layouts, op.operand_types().collect()), (result_layouts, results)]
    {
        require!(
            layouts.len() == types.len(),
            "expected {} layouts, found {}",
            types.len(),
            layouts.len()
        );
        for (mut layout, ty) in layouts.into_iter().zip(types) {
            require!(!matches!(ty, Type::Tuple(_)), "{ty} cannot have a layout");
            let rank = ty
                .as_tensor()
                .map_or(0, |ty| ty.dims.as_ref().map_or(layout.len(), |dims| dims.len()));
            layout.sort_unstable();
            require!(
                layout.into_iter().eq(0..rank as i64),
                "expected a layout that permutes the axes of {ty}"
            );
        }
    }
    Ok(())
}

/// Aliases only save XLA a copy, so they too are checked and then ignored.
fn check_aliases(op: &Source) -> Result<()> {
    fn part<'t>(ty: &'t Type, path: &[usize]) -> Option<&'t Type> {
        path.iter().try_fold(ty, |ty, &i| {
            if let Type::Tuple(tuple) = ty { tuple.items.get(i) } else { None }
        })
    }
    let Some(aliases) = op.optional("output_operand_aliases", "a list", Attribute::list)? else {
        return Ok(());
    };
    let mut results: Vec<_> = op.result_types().cloned().collect();
    let results = if results.len() == 1 { results.remove(0) } else { Type::tuple(results) };
    for alias in aliases.iter().filter_map(Attribute::dictionary) {
        let path = alias.sizes_or_empty("operand_tuple_indices")?;
        let operand =
            op.op.operands.get(alias.size("operand_index")?).and_then(|&v| part(op.ty(v), &path));
        let result = part(&results, &alias.sizes_or_empty("output_tuple_indices")?);
        require!(
            operand.zip(result).is_some_and(|(operand, result)| operand.is_compatible(result)),
            "expected each alias to pair an operand with a result of its type"
        );
    }
    Ok(())
}

fn options<'o>(op: &'o Source) -> Result<&'o Attributes> {
    op.dictionary("mhlo.backend_config").or_else(|_| op.dictionary("backend_config"))
}

fn called_computation<'o>(op: &'o Source) -> Result<&'o str> {
    op.required("called_computations", "a list of one function", |list| match list.list()? {
        [Attribute::Symbol(name)] => Some(&**name),
        _ => None,
    })
}

/// Splits off the last operand before the results' shapes, which is a size.
fn last_size<'o, 'b>(op: &'o Source<'b>) -> Result<(&'o [Tensor<'b>], Dim)> {
    let shapes = op.sizes_or_empty("indices_of_shape_operands")?.len();
    let operands = &op.operands[..op.operands.len().saturating_sub(shapes)];
    let (size, rest) = operands.split_last().ok_or_else(|| Error::new("expected operands"))?;
    require!(size.rank() == 0, "expected a scalar size, found {}", size.ty());
    Ok((rest, op.open_sizes(size.reshape(&[1]), "the size")?[0]))
}

fn dynamic_top_k<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let (&[x], k) = last_size(op)? else { return Err(Error::new("expected a tensor and a size")) };
    if let Some(k) = k.fixed() {
        return top_k(op, k, true);
    }
    require!(x.rank() > 0, "expected an axis to choose along, found {}", x.ty());
    let axis = x.rank() - 1;
    let inputs = [x, op.builder.iota(x.ty().with_element(ElementType::I32), axis)];
    let greater = Compare { direction: Direction::Gt, total_order: x.element().is_float() };
    let comparator =
        Builder::function(&compared_types(&inputs), |b, x| vec![b.add(greater, &x[..2])])?;
    let sorted = op.add_many(Sort { axis, inputs: 2, comparator: comparator.into() }, &inputs)?;
    Ok(sorted.iter().map(|x| x.slice_axis(axis, Dim::ZERO..k)).collect())
}

/// The exact answer meets every recall target.
fn approximate_top_k<'b>(op: &Source<'b>, operands: &[Tensor<'b>], k: Dim) -> Result<Tensors<'b>> {
    let (inputs, axis) = (&operands[..operands.len() / 2], options(op)?.size("reduction_dim")?);
    let comparator = op.function_region(called_computation(op)?, &compared_types(inputs))?;

    // Without `aggregate_to_topk` the result is longer than k, by an amount that XLA chooses.
    let declared = op.result_type(0)?.dims.as_ref().and_then(|dims| dims.get(axis)?.known());
    let (k, rank) = (declared.map_or(k, Dim::from), inputs[0].rank());
    let direction = match comparator.nodes() {
        [Node { op: Op::Compare(compare), operands, .. }]
            if operands[..] == comparator.parameters()[..2] =>
        {
            Some(compare.direction)
        }
        _ => None,
    };
    if let (Some(direction @ (Direction::Gt | Direction::Lt)), Some(k)) = (direction, k.fixed())
        && inputs[0].element().is_float()
        && axis < rank
    {
        let order = [&other_axes(rank, &[axis])[..], &[axis]].concat();
        // Adding zero makes the two zeros equal in the total order too.
        let keys = if direction == Direction::Gt { inputs[0] } else { -inputs[0] } + 0.0;
        let positions = op.add_many(TopK { k }, &[keys.transpose(&order)])?[1];
        let chosen =
            |x: &Tensor<'b>| indexing::gather(x.transpose(&order), positions, rank - 1, rank - 1);
        return inputs
            .iter()
            .map(|x| Ok(chosen(x)?.transpose(&inverse_permutation(&order))))
            .collect();
    }
    let sorted = op.add_many(Sort { axis, inputs: inputs.len(), comparator }, inputs)?;
    Ok(sorted.iter().map(|x| x.slice_axis(axis, Dim::ZERO..k)).collect())
}

fn shape_assertion<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    require!(
        !op.operands.is_empty() && op.operands.iter().all(|operand| operand.rank() == 0),
        "expected a scalar condition and scalar sizes"
    );
    let value = |x: Tensor<'b>, what| match op.builder.evaluate_sizes(x) {
        Some(sizes) => Ok(sizes[0]),
        None => op.constant(x, what).map(|number| Dim::from(number.i128(0) as i64)),
    };
    let holds = value(op.operands[0], "the condition")?;
    if !holds.is_open() && holds != 0 {
        return Ok(Tensors::new());
    }
    let sizes = op.operands[1..].iter().map(|&size| value(size, "a size"));
    let (check, shown) = showing(op.text("error_message")?, &sizes.collect::<Result<Vec<_>>>()?);
    let shown =
        Vec::from_iter(shown.into_iter().map(|size| op.builder.size(ElementType::I64, size)));
    require!(holds.is_open() || !shown.is_empty(), "{}", check.failure(&[]));
    op.operands[0].convert(ElementType::Bool).check(check.message, &shown);
    Ok(Tensors::new())
}

/// A check for a message in which `{0}` stands for the first of `sizes`, and the sizes that it shows.
/// Those that it has no room for, repeated ones first, are spelled with their names.
fn showing(text: &str, sizes: &[Dim]) -> (Check, Vec<Dim>) {
    let size = |piece: &'_ str| {
        let (number, _) = piece.split_once('}')?;
        Some((*sizes.get(number.parse::<usize>().ok()?)?, number.len() + 1))
    };
    let mut pieces = text.split('{');
    let (mut message, mut shown) = (Check::escape(pieces.next().unwrap_or_default()), Vec::new());
    let has_room = pieces.clone().filter_map(size).filter(|(size, _)| size.is_open()).count()
        <= Check::MOST_SHOWN;
    for piece in pieces {
        let Some((size, end)) = size(piece) else {
            message += &Check::escape(&format!("{{{piece}"));
            continue;
        };
        if size.is_open() && shown.len() < Check::MOST_SHOWN && (has_room || !shown.contains(&size))
        {
            shown.push(size);
            message += "{}";
        } else {
            message += &size.to_string();
        }
        message += &Check::escape(&piece[end..]);
    }
    (Check::new(message), shown)
}

fn resize_bilinear<'b>(op: &Source<'b>) -> Result<Tensor<'b>> {
    let (x, size) = match op.operands[..] {
        [x, size] => (x, op.open_sizes(size, "the size")?),
        _ => (op.operands::<1>()?[0], Dim::all(op.result_dims()?.get(1..3).unwrap_or_default())),
    };
    require!(
        x.rank() == 4 && !x.is_empty() && size.len() == 2,
        "expected images of rank 4 and a height and width, found {} and {size:?}",
        x.ty()
    );
    let options = options(op).unwrap_or(op);
    let sampling = Sampling::new(
        options.flag_or("align_corners", false)?,
        options.flag_or("half_pixel_centers", false)?,
    )?;
    let resize = Resize::new(op.builder, [x.size(1), x.size(2)], [size[0], size[1]], sampling)?;
    Ok(resize.linear(x.convert(ElementType::F32)).convert(op.result_element()?))
}

/// Operands: inputs, initial values, and the five attributes of a window as tensors.
fn dynamic_reduce_window<'b>(op: &Source<'b>) -> Result<Tensors<'b>> {
    let [ref operands @ .., sizes, strides, base_dilations, dilations, padding] = op.operands[..]
    else {
        return Err(Error::new("expected inputs, initial values and five operands for the window"));
    };
    let window =
        window::from_operands(op, [sizes, strides, padding], Some([base_dilations, dilations]))?;
    let body = op.function_region(called_computation(op)?, &scalars(operands))?;
    op.add_many(ReduceWindow { window, body }, operands)
}
