//! Attributes and constant operands as TensorFlow's ops spell them.

use hlo::{Axes, Dim, Dims, ElementType, Error, Literal, Result, Sizes, Tensor, require};

use crate::limits;
use crate::lower::Source;

use crate::source::{self, Attribute, Element, Type};

/// Negative axes count from the end.
pub fn axis(axis: i64, rank: usize) -> Result<usize> {
    let rank = rank as i64;
    require!((-rank..rank).contains(&axis), "expected an axis in [-{rank}, {rank}), found {axis}");
    Ok(axis.rem_euclid(rank) as usize)
}

pub fn of_rank<'b>(x: Tensor<'b>, rank: usize, what: &str) -> Result<Tensor<'b>> {
    require!(x.rank() == rank, "expected {what} to have rank {rank}, found {}", x.ty());
    Ok(x)
}

pub fn of_shape<'b>(
    x: Tensor<'b>,
    dims: &[impl Into<Dim> + Copy],
    what: &str,
) -> Result<Tensor<'b>> {
    let dims = Dim::all(dims);
    require!(
        Dim::all_equal(&x.sizes(), &dims)?,
        "expected {what} to have the shape {dims:?}, found {}",
        x.ty()
    );
    Ok(x)
}

/// A scalar for each axis of `x`.
pub fn components<'b>(starts: Tensor<'b>, x: Tensor) -> Result<Vec<Tensor<'b>>> {
    let starts = of_shape(starts, &[x.rank()], "the starts")?;
    Ok((0..x.rank()).map(|axis| starts.index_axis(0, axis)).collect())
}

/// The shape of the parts of `x` that `labels` has one element for each of.
pub fn row_dims(x: Tensor, labels: Tensor) -> Result<Sizes> {
    let (own, leading) = (x.ty(), labels.ty());
    let (first, rest) = own.dims.split_at(own.rank().min(leading.rank()));
    require!(
        Dim::all_equal(first, &leading.dims)?,
        "expected the shape of {own} to start with that of {leading}"
    );
    Ok(rest.into())
}

/// The last axis, which a scalar lacks.
pub fn last_axis(x: Tensor) -> Result<usize> {
    require!(x.rank() > 0, "expected at least one axis, found {}", x.ty());
    Ok(x.rank() - 1)
}

/// The shape that two shapes broadcast to.
pub fn common_shape(a: &[Dim], b: &[Dim]) -> Result<Sizes> {
    let (long, short) = if a.len() >= b.len() { (a, b) } else { (b, a) };
    let mut dims = Sizes::from(long);
    for (common, &size) in dims.iter_mut().rev().zip(short.iter().rev()) {
        // The call checks these, as it broadcasts them.
        if size != 1 && *common != 1 && (size - *common).depends_on_data() {
            *common = common.broadcast_with(size);
            continue;
        }
        require!(
            size == 1 || *common == 1 || size.equals(*common)?,
            "the shapes {a:?} and {b:?} do not broadcast"
        );
        if size != 1 {
            *common = size;
        }
    }
    Ok(dims)
}

impl<'b> Source<'b> {
    /// A float attribute, which TensorFlow keeps as an f32.
    pub fn float_or(&self, name: &str, default: f32) -> Result<f64> {
        Ok(self.optional(name, "a number", Attribute::float)?.unwrap_or(default.into()))
    }

    pub fn text_or<'a>(&'a self, name: &str, default: &'a str) -> Result<&'a str> {
        Ok(self.optional(name, "a string", Attribute::text)?.unwrap_or(default))
    }

    /// As `choice`, with the first case as the default.
    pub fn choice_or_first<T: Copy>(&self, name: &str, cases: &[(&str, T)]) -> Result<T> {
        if self.get(name).is_some() { self.choice(name, cases) } else { Ok(cases[0].1) }
    }

    /// A positive number for each of `count` axes. If the list is absent or empty, each is 1.
    pub fn factors(&self, name: &str, count: usize) -> Result<Dims> {
        let factors = self.sizes_or_empty(name)?;
        if factors.is_empty() {
            Ok(Dims::from_elem(1, count))
        } else {
            positive(factors, name, count)
        }
    }

    /// The type that an attribute names, or else the one that is declared for a result.
    pub fn stated_element(&self, name: &str, result: usize) -> Result<Option<ElementType>> {
        let named = self.optional(name, "a numeric type", |value| match value {
            Attribute::Type(Type::Scalar(Element::Plain(element))) => Some(*element),
            Attribute::Type(Type::Tensor(tensor)) => tensor.storage().ok(),
            _ => None,
        })?;
        Ok(named.or_else(|| self.result_type(result).ok()?.storage().ok()))
    }

    /// The element type of the first result, which the attribute `name` chooses.
    pub fn element(&self, name: &str) -> Result<ElementType> {
        let missing = || Error::new(format!("the attribute `{name}`, a type, is missing"));
        self.stated_element(name, 0)?.ok_or_else(missing)
    }

    pub fn element_or(&self, name: &str, default: ElementType) -> Result<ElementType> {
        Ok(self.stated_element(name, 0)?.unwrap_or(default))
    }

    /// The number of results, which the attribute `name` chooses.
    pub fn result_count(&self, name: &str) -> Result<usize> {
        let count = self.size_or(name, self.op.results.len())?;
        require!(
            count <= limits::INLINED_OPS,
            "`{name}` exceeds the limit of {}",
            limits::INLINED_OPS
        );
        Ok(count)
    }

    pub fn is_tflite(&self) -> bool {
        self.op.name.starts_with("tfl.")
    }

    pub fn const_size(&self, x: Tensor, what: &str) -> Result<usize> {
        Ok(source::sizes(what, &[self.const_integer(x, what)?])?[0])
    }

    /// As [`Self::const_shape`], with sizes that may be open.
    pub fn open_shape(&self, x: Tensor) -> Result<Sizes> {
        let dims =
            self.open_sizes(if x.rank() == 0 { x.insert_axis(0) } else { x }, "the shape")?;
        limits::check_shape(&dims)?;
        Ok(dims)
    }

    /// A part of a shape may be constant although others are open. This lets later passes see it.
    pub fn folded(&self, x: Tensor<'b>) -> Tensor<'b> {
        match self.scope.open_value(x) {
            Some(known) => known.tensor(self.builder),
            None => x,
        }
    }

    pub fn const_axis(&self, x: Tensor, rank: usize) -> Result<usize> {
        axis(self.const_integer(x, "the axis")?, rank)
    }

    /// Ascending, and each only once. TFLite lets an axis be named again.
    pub fn const_axes(&self, x: Tensor, rank: usize) -> Result<Axes> {
        let axes = self.const_integers(x, "the axes")?;
        let axes = axes.iter().map(|&value| axis(value, rank)).collect::<Result<Axes>>()?;
        let distinct: Axes = (0..rank).filter(|axis| axes.contains(axis)).collect();
        require!(
            distinct.len() == axes.len() || self.is_tflite(),
            "an axis is named twice in {axes:?}"
        );
        Ok(distinct)
    }

    pub fn const_shape(&self, x: Tensor) -> Result<Dims> {
        let dims =
            self.const_sizes(if x.rank() == 0 { x.insert_axis(0) } else { x }, "the shape")?;
        limits::check_shape(&dims)?;
        Ok(dims)
    }

    /// As [`Self::factors`], from an operand.
    pub fn const_factors(&self, x: Tensor, what: &str, count: usize) -> Result<Dims> {
        positive(self.const_sizes(x, what)?, what, count)
    }

    /// Amounts before and after each of `count` axes.
    pub fn const_margins(&self, x: Tensor, what: &str, count: usize) -> Result<Vec<[Dim; 2]>> {
        let amounts = self.checked_sizes(of_shape(x, &[count, 2], what)?, what)?;
        amounts.iter().try_for_each(|&amount| limits::check_shape(&[amount]))?;
        Ok(amounts.as_chunks().0.to_vec())
    }

    pub fn vector(&self, element: ElementType, values: &[usize]) -> Tensor<'b> {
        let ty = hlo::Type::new(element, &[values.len()]);
        self.builder.constant(Literal::from_i128s(ty, values.iter().map(|&value| value as i128)))
    }

    /// The axis that `data_format` gives the features, in a tensor of at least two axes.
    pub fn feature_axis(&self, rank: usize) -> Result<usize> {
        require!(rank >= 2, "expected a batch axis and a feature axis, found a rank of {rank}");
        let last = rank - 1;
        let formats = [
            ("NHWC", last),
            ("NCHW", 1),
            ("NDHWC", last),
            ("NCDHW", 1),
            ("CHANNELS_LAST", last),
            ("CHANNELS_FIRST", 1),
        ];
        self.choice_or_first("data_format", &formats)
    }

    /// The batch axis, the spatial axes and the feature axis.
    pub fn image_axes(&self, rank: usize) -> Result<Axes> {
        let feature = self.feature_axis(rank)?;
        Ok((0..rank).filter(|&axis| axis != feature).chain([feature]).collect())
    }
}

fn positive(factors: Dims, what: &str, count: usize) -> Result<Dims> {
    require!(
        factors.len() == count && factors.iter().all(|factor| (1..1 << 31).contains(factor)),
        "expected {what} to be {count} positive numbers under 2^31, found {factors:?}"
    );
    Ok(factors)
}
