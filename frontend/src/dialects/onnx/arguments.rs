//! A node's inputs and attributes, as ONNX spells them.

use hlo::ElementType::{self, I64};
use hlo::{Axes, Dim, Error, Result, Tensor, require};

use crate::dialects::sizes::components;
use crate::limits;
use crate::lower::{Source, Value};
use crate::source::{Attribute, Integers, onnx};

/// A negative axis counts from the end.
pub fn axis(number: i64, rank: usize) -> Result<usize> {
    let rank = rank as i64;
    require!((-rank..rank).contains(&number), "the axis {number} is out of range for rank {rank}");
    Ok(number.rem_euclid(rank) as usize)
}

pub fn axes(numbers: &[i64], rank: usize) -> Result<Axes> {
    require!(numbers.len() <= rank, "{} axes are too many for rank {rank}", numbers.len());
    let axes: Axes = numbers.iter().map(|&number| axis(number, rank)).collect::<Result<_>>()?;
    let repeats = (0..axes.len()).any(|i| axes[..i].contains(&axes[i]));
    require!(!repeats, "expected distinct axes, found {numbers:?}");
    Ok(axes)
}

/// The sizes of a tensor that must have `N` axes.
pub fn sizes_of<const N: usize>(x: Tensor, what: &str) -> Result<[Dim; N]> {
    x.builder.status()?;
    let wrong = |_| Error::new(format!("expected {what} to have {N} axes, found {}", x.ty()));
    x.sizes()[..].try_into().map_err(wrong)
}

pub fn of_rank_at_least<'b>(x: Tensor<'b>, rank: usize, what: &str) -> Result<Tensor<'b>> {
    x.builder.status()?;
    require!(x.rank() >= rank, "expected {what} to have {rank} axes or more, found {}", x.ty());
    Ok(x)
}

/// The only element, whatever the rank.
pub fn scalar<'b>(x: Tensor<'b>, what: &str) -> Result<Tensor<'b>> {
    require!(x.count().equals(1)?, "expected {what} to be one number, found {}", x.ty());
    Ok(x.to_scalar())
}

/// A vector with about an element for each axis, as scalars.
pub fn elements<'b>(x: Tensor<'b>, what: &str) -> Result<Vec<Tensor<'b>>> {
    let count = x.count().needed()? as usize;
    require!(count <= 2 * limits::RANK, "expected {what} to be a few numbers, found {}", x.ty());
    Ok((0..count).map(|position| x.reshape(&[count]).index_axis(0, position)).collect())
}

/// As [`elements`], for integers, which become i64.
pub fn integers<'b>(x: Tensor<'b>, what: &str) -> Result<Vec<Tensor<'b>>> {
    let is_few = x.element().is_integer() && x.count().is_at_most(2 * limits::RANK);
    match is_few.then(|| x.builder.evaluate_sizes(x)).flatten() {
        Some(sizes) => Ok(sizes.into_iter().map(|size| x.builder.size(I64, size)).collect()),
        None => components(x, what),
    }
}

/// The value of an integer scalar that follows from constants and sizes.
pub fn known(x: Tensor) -> Option<Dim> {
    x.builder.evaluate_sizes(x)?.first().copied()
}

/// The values of integer scalars that follow from constants.
pub fn numbers(scalars: &[Tensor]) -> Option<Integers> {
    scalars.iter().map(|&x| known(x)?.integer()).collect()
}

/// Negative positions count from the end.
pub fn from_start<'b>(positions: Tensor<'b>, size: impl hlo::Operand<'b>) -> Tensor<'b> {
    positions.lt(0).select(positions + size, positions)
}

impl<'b> Source<'b> {
    pub fn opset(&self) -> i64 {
        self.integer(onnx::OPSET).unwrap_or(i64::MAX)
    }

    /// Where an input is among the operands, unless it is left out.
    fn operand_of_input(&self, input: usize) -> Option<usize> {
        let Some(Attribute::Integers(absent)) = self.get(onnx::ABSENT) else { return Some(input) };
        absent.binary_search(&(input as i64)).err().map(|before| input - before)
    }

    pub fn given_value(&self, input: usize) -> Option<Value<'b>> {
        self.values.get(self.operand_of_input(input)?).copied()
    }

    pub fn needed_value(&self, input: usize) -> Result<Value<'b>> {
        self.given_value(input).ok_or_else(|| Error::new(format!("input {input} is missing")))
    }

    /// An optional input.
    pub fn given(&self, input: usize) -> Option<Tensor<'b>> {
        self.given_value(input)?.as_tensor()
    }

    pub fn needed(&self, input: usize) -> Result<Tensor<'b>> {
        self.tensor(self.needed_value(input)?)
    }

    /// The first inputs, which are not optional.
    pub fn leading<const N: usize>(&self) -> Result<[Tensor<'b>; N]> {
        let inputs: Vec<_> = (0..N).map(|input| self.needed(input)).collect::<Result<_>>()?;
        Ok(std::array::from_fn(|input| inputs[input]))
    }

    pub fn given_scalar(&self, input: usize, what: &str) -> Result<Option<Tensor<'b>>> {
        self.given(input).map(|x| scalar(x, what)).transpose()
    }

    pub fn output_count(&self) -> usize {
        self.op.results.len()
    }

    pub fn number_or(&self, name: &str, default: f64) -> Result<f64> {
        Ok(self.optional(name, "a number", Attribute::float)?.unwrap_or(default))
    }

    pub fn numbers_or_empty(&self, name: &str) -> Result<Vec<f64>> {
        let decode = |list: &Attribute| list.list()?.iter().map(Attribute::float).collect();
        Ok(self.optional(name, "a list of numbers", decode)?.unwrap_or_default())
    }

    pub fn is_set(&self, name: &str) -> Result<bool> {
        Ok(self.integer_or(name, 0)? != 0)
    }

    /// Which of `words` an attribute is. The first is its default.
    pub fn word(&self, name: &str, words: &[&'static str]) -> Result<&'static str> {
        let cases = Vec::from_iter(words.iter().map(|&word| (word, word)));
        if self.get(name).is_some() { self.choice(name, &cases) } else { Ok(words[0]) }
    }

    /// A count of heads, groups or the like.
    pub fn positive(&self, name: &str, default: Option<usize>) -> Result<usize> {
        let count = default.map_or_else(|| self.size(name), |usual| self.size_or(name, usual))?;
        require!((1..1 << 31).contains(&count), "expected `{name}` to be positive, found {count}");
        Ok(count)
    }

    pub fn axis_or(&self, default: i64, rank: usize) -> Result<usize> {
        axis(self.integer_or("axis", default)?, rank)
    }

    pub fn data_type_or(&self, name: &str, default: ElementType) -> Result<ElementType> {
        match self.integer_or(name, 0)? {
            0 => Ok(default),
            number => onnx::element(number),
        }
    }

    /// Integers that older versions of an op take as an attribute, and newer ones as an input.
    pub fn integer_list(&self, name: &str, input: usize) -> Result<Option<Vec<Tensor<'b>>>> {
        if self.get(name).is_none() {
            return self.given(input).map(|x| integers(x, &format!("`{name}`"))).transpose();
        }
        let values = self.integers(name)?;
        require!(values.len() <= 2 * limits::RANK, "`{name}` has too many integers");
        Ok(Some(values.iter().map(|&value| self.builder.integer(I64, value.into())).collect()))
    }

    pub fn needed_list(&self, name: &str, input: usize) -> Result<Vec<Tensor<'b>>> {
        self.integer_list(name, input)?.ok_or_else(|| Error::new(format!("`{name}` is missing")))
    }

    /// Positions from `-size` up to `size` as ones from 0. Any other is an error.
    pub fn checked_positions(&self, positions: Tensor<'b>, size: Dim) -> Result<Tensor<'b>> {
        require!(positions.element().is_integer(), "expected indices, found {}", positions.ty());
        let is_wide = positions.element() == I64 || !size.is_at_most(i32::MAX);
        let positions = positions.convert(if is_wide { I64 } else { ElementType::I32 });
        let is_inside = |at: &Dim| at.is_at_least(0) && at.is_below(size);
        if self.scope.known_value(positions).is_some_and(|all| all.sizes.iter().all(is_inside)) {
            return Ok(positions);
        }
        let (text, value) = self.stated(size);
        self.check(
            positions.ge(-size) & positions.lt(size),
            format!("the index {{}} is out of range for an axis of size {text}"),
            &Vec::from_iter([positions].into_iter().chain(value)),
        );
        Ok(from_start(positions, size))
    }

    /// For each of `rank` axes, whether it is among some that depend on data.
    pub fn axis_flags(&self, axes: &[Tensor<'b>], rank: usize) -> Result<Vec<Tensor<'b>>> {
        let axes: Vec<_> =
            axes.iter().map(|&x| self.checked_positions(x, rank.into())).collect::<Result<_>>()?;
        let none = self.builder.integer(ElementType::Bool, 0);
        Ok((0..rank).map(|own| axes.iter().fold(none, |any, &axis| any | axis.eq(own))).collect())
    }

    /// Applies `formula` along one of the first `count` of `rank` axes. If the axis depends on data,
    /// all are computed and one is chosen.
    pub fn along_axis(
        &self,
        chosen: Tensor<'b>,
        [count, rank]: [usize; 2],
        formula: impl Fn(usize) -> Result<Tensor<'b>>,
    ) -> Result<Tensor<'b>> {
        let chosen = scalar(chosen, "the axis")?.convert(I64);
        if let Some(number) = known(chosen) {
            let axis = axis(number.needed()?, rank)?;
            require!(axis < count, "the axis {number} is not one of the first {count}");
            return formula(axis);
        }
        let chosen = self.checked_positions(chosen, rank.into())?;
        self.check_range("axis", chosen, count);
        let results: Vec<_> = (0..count).map(formula).collect::<Result<_>>()?;
        self.builder.status()?;
        let first = *results.first().ok_or_else(|| Error::new("there is no axis to choose"))?;
        let pick = |choices: Vec<Tensor<'b>>| {
            (1..count).fold(choices[0], |rest, axis| chosen.eq(axis).select(choices[axis], rest))
        };
        let (mut most, mut sizes) = (first.sizes(), first.sizes());
        for axis in
            (0..first.rank()).filter(|&a| results.iter().any(|y| y.size(a) != first.size(a)))
        {
            most[axis] = results.iter().fold(Dim::ZERO, |most, y| most.max(y.size(axis)));
            let size = pick(results.iter().map(|y| self.builder.size(I64, y.size(axis))).collect());
            sizes[axis] =
                self.size_within(size, most[axis], &format!("the size of axis {axis}"))?;
        }
        Ok(resized(pick(results.iter().map(|&y| resized(y, &most, 0)).collect()), &sizes, 0))
    }
}

/// Crops the end of each axis, or pads it with `fill`.
pub fn resized<'b>(x: Tensor<'b>, sizes: &[Dim], fill: impl hlo::Operand<'b>) -> Tensor<'b> {
    if sizes.iter().zip(x.sizes()).all(|(new, old)| new.is_at_most(old)) {
        return x.cropped(sizes);
    }
    let end = |(&new, old): (&Dim, Dim)| hlo::ops::Padding::edges(0, new - old);
    x.pad(fill, &Vec::from_iter(sizes.iter().zip(x.sizes()).map(end)))
}

/// As [`resized`], along one axis.
pub fn resized_axis<'b>(
    x: Tensor<'b>,
    axis: usize,
    size: Dim,
    fill: impl hlo::Operand<'b>,
) -> Tensor<'b> {
    let mut sizes = x.sizes();
    sizes.iter_mut().skip(axis).take(1).for_each(|own| *own = size);
    resized(x, &sizes, fill)
}

/// The numbers below `count`, as i64.
pub fn counting<'b>(op: &Source<'b>, count: impl Into<Dim>) -> Tensor<'b> {
    op.builder.iota(hlo::Shape::new(I64, &[count.into()]), 0)
}

/// A vector spread along one axis of a tensor.
pub fn along<'b>(vector: Tensor<'b>, axis: usize, like: Tensor<'b>) -> Tensor<'b> {
    vector.broadcast(&like.sizes(), &[axis])
}

/// `whole / parts`, which must leave nothing over.
pub fn share(whole: Dim, parts: impl Into<Dim>, what: &str) -> Result<Dim> {
    let parts = parts.into();
    let each = whole / parts.max(1);
    require!((each * parts).equals(whole)?, "{whole} {what} do not divide into {parts} parts");
    Ok(each)
}
