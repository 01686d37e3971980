//! Recurrent layers. The inputs of all steps are projected at once, ahead of the loop.

use hlo::ElementType::I64;
use hlo::{Builder, Dim, Error, Result, Tensor, require};

use super::activations::Activation;
use super::arguments::{counting, resized, sizes_of};
use super::products::product;
use super::{Lowering, many};
use crate::lower::{Source, Tensors};
use crate::math::loops::Scan;
use crate::math::widened;
use crate::source::Attribute;

pub const OPS: &[Lowering] = &[
    many("RNN", |op| layer(op, Cell::Plain, [op.needed(1)?, op.needed(2)?])),
    many("GRU", |op| layer(op, Cell::Gated, [op.needed(1)?, op.needed(2)?])),
    many("LSTM", |op| layer(op, Cell::Memory, [op.needed(1)?, op.needed(2)?])),
];

#[derive(Clone, Copy, PartialEq)]
pub enum Cell {
    Plain,
    Gated,
    Memory,
}

impl Cell {
    fn gates(self) -> usize {
        match self {
            Self::Plain => 1,
            Self::Gated => 3,
            Self::Memory => 4,
        }
    }

    fn usual_activations(self) -> &'static [&'static str] {
        match self {
            Self::Plain => &["Tanh"],
            Self::Gated => &["Sigmoid", "Tanh"],
            Self::Memory => &["Sigmoid", "Tanh", "Tanh"],
        }
    }
}

/// One direction of a layer.
struct Step<'s> {
    cell: Cell,
    activations: &'s [Activation<'s>],
    clip: Option<f64>,
    resets_after_product: bool,
    couples_gates: bool,
}

impl Step<'_> {
    fn activate<'b>(&self, number: usize, x: Tensor<'b>) -> Result<Tensor<'b>> {
        self.activations[number].apply(self.clip.map_or(x, |limit| x.clamp(-limit, limit)))
    }

    /// The next state. `extra` is a GRU's last bias, or an LSTM's peepholes.
    fn next<'b>(
        &self,
        input: Tensor<'b>,
        state: &[Tensor<'b>],
        weights: Tensor<'b>,
        extra: Option<Tensor<'b>>,
    ) -> Result<Vec<Tensor<'b>>> {
        let (hidden, size) = (state[0], state[0].size(1));
        let gate = |x: Tensor<'b>, n: usize| {
            x.slice_axis(x.rank().saturating_sub(1), size * n..size * (n + 1))
        };
        let project = |x: Tensor<'b>, gates: std::ops::Range<usize>| {
            product(
                [x, weights.slice_axis(0, size * gates.start..size * gates.end)],
                [false, true],
                x.element(),
            )
        };
        match self.cell {
            Cell::Plain => Ok(vec![self.activate(0, input + project(hidden, 0..1)?)?]),
            Cell::Gated => {
                let own = project(hidden, 0..if self.resets_after_product { 3 } else { 2 })?;
                let [update, reset] =
                    [0, 1].map(|n| self.activate(0, gate(input, n) + gate(own, n)));
                let (update, biased) = (update?, |x: Tensor<'b>| extra.map_or(x, |bias| x + bias));
                let recalled = match self.resets_after_product {
                    true => reset? * biased(gate(own, 2)),
                    false => biased(project(reset? * hidden, 2..3)?),
                };
                Ok(vec![
                    (1 - update) * self.activate(1, gate(input, 2) + recalled)? + update * hidden,
                ])
            }
            Cell::Memory => {
                let sums = input + project(hidden, 0..4)?;
                let opening = |n: usize, memory: Tensor<'b>| {
                    self.activate(
                        0,
                        extra.map_or(gate(sums, n), |all| gate(sums, n) + gate(all, n) * memory),
                    )
                };
                let taken = opening(0, state[1])?;
                let kept = if self.couples_gates { 1 - taken } else { opening(2, state[1])? };
                let memory = kept * state[1] + taken * self.activate(1, gate(sums, 3))?;
                Ok(vec![opening(1, memory)? * self.activations[2].apply(memory)?, memory])
            }
        }
    }
}

fn activations<'b>(op: &Source<'b>, cell: Cell, directions: usize) -> Result<Vec<Activation<'b>>> {
    let decode =
        |list: &'b Attribute| list.list()?.iter().map(Attribute::text).collect::<Option<Vec<_>>>();
    let usual = cell.usual_activations().repeat(directions);
    let names = op
        .op
        .attributes
        .optional("activations", "a list of names", decode)?
        .unwrap_or(usual.clone());
    require!(
        names.len() >= usual.len(),
        "expected {} activations, found {}",
        usual.len(),
        names.len()
    );
    let mut alphas = op.numbers_or_empty("activation_alpha")?.into_iter();
    let mut betas = op.numbers_or_empty("activation_beta")?.into_iter();
    Ok(names.into_iter().map(|name| Activation::taking(name, &mut alphas, &mut betas)).collect())
}

/// `weights` are those of the input and of the state, as `[directions, gates * size, features]`.
pub fn layer<'b>(op: &Source<'b>, cell: Cell, weights: [Tensor<'b>; 2]) -> Result<Tensors<'b>> {
    let (builder, element) = (op.builder, op.needed(0)?.element());
    let is_batch_first = op.is_set("layout")?;
    let swapped = |x: Tensor<'b>| if is_batch_first { x.transpose(&[1, 0, 2]) } else { x };
    let (x, [outer, inner]) = (swapped(widened(op.needed(0)?)), weights.map(widened));
    let ([length, batch, _], [count, rows, size]) =
        (sizes_of(x, "the input")?, sizes_of(inner, "R")?);
    let directions: &[bool] =
        match op.word("direction", &["forward", "reverse", "bidirectional"])? {
            "forward" => &[false],
            "reverse" => &[true],
            _ => &[false, true],
        };
    let shaped = |input: usize, shape: &[Dim], arrange: &dyn Fn(Tensor<'b>) -> Tensor<'b>| {
        let Some(given) = op.given(input).map(|x| arrange(widened(x))) else { return Ok(None) };
        let wrong = || Error::new(format!("expected input {input} to have the shape {shape:?}"));
        Dim::all_equal(&given.sizes(), shape)?.then_some(Some(given)).ok_or_else(wrong)
    };
    require!(
        Dim::all_equal(&[count, rows], &[directions.len().into(), size * cell.gates()])?
            && Dim::all_equal(&sizes_of::<3>(outer, "W")?[..2], &[count, rows])?,
        "the weights {} and {} do not suit this layer",
        outer.ty(),
        inner.ty()
    );
    let (biases, peepholes) =
        (shaped(3, &[count, rows * 2], &|x| x)?, shaped(7, &[count, size * 3], &|x| x)?);
    let lengths = shaped(4, &[batch], &|x| x.convert(I64))?;
    lengths.inspect(|&lengths| op.check_range("length", lengths, length + 1));
    let is_live =
        lengths.map(|lengths| counting(op, length).insert_axis(1).lt(lengths).insert_axis(2));
    let initial: Vec<_> = (5..if cell == Cell::Memory { 7 } else { 6 })
        .map(|input| shaped(input, &[count, batch, size], &swapped))
        .collect::<Result<_>>()?;
    let activations = activations(op, cell, directions.len())?;

    let mut results = Vec::new();
    for (number, &is_reversed) in directions.iter().enumerate() {
        let own = |x: Tensor<'b>| x.index_axis(0, number);
        let step = Step {
            cell,
            activations: &activations[number * cell.usual_activations().len()..],
            clip: op.get("clip").map(|_| op.float("clip")).transpose()?,
            resets_after_product: op.is_set("linear_before_reset")?,
            couples_gates: op.is_set("input_forget")?,
        };
        let (mut inputs, mut extra) =
            (product([x, own(outer)], [false, true], x.element())?, peepholes.map(own));
        if let Some(biases) = biases.map(own) {
            let mut second = biases.slice_axis(0, rows..rows * 2);
            if cell == Cell::Gated {
                extra = Some(second.slice_axis(0, size * 2..rows));
                second = resized(second.slice_axis(0, Dim::ZERO..size * 2), &[rows], 0);
            }
            inputs = inputs + (biases.slice_axis(0, Dim::ZERO..rows) + second);
        }
        let zeros = builder.zeros(x.ty().with_dims(&[batch, size]));
        let state = Vec::from_iter(initial.iter().map(|given| given.map_or(zeros, own)));
        let scanned = Vec::from_iter([inputs].into_iter().chain(is_live));
        let captures = Vec::from_iter([own(inner)].into_iter().chain(extra));
        builder.status()?;
        let slices = scanned.iter().map(|x| x.ty().with_dims(&x.sizes()[1..]));
        let types = Vec::from_iter(slices.chain(state.iter().chain(&captures).map(|x| x.ty())));
        let body = Builder::try_function(&types, |_, all| {
            let (slices, rest) = all.split_at(scanned.len());
            let (before, fixed) = rest.split_at(state.len());
            let mut after = step.next(slices[0], before, fixed[0], fixed.get(1).copied())?;
            let mut output = after[0];
            if let Some(is_live) = slices.get(1) {
                output = is_live.select(output, 0);
                after
                    .iter_mut()
                    .zip(before)
                    .for_each(|(new, &old)| *new = is_live.select(*new, old));
            }
            Ok([vec![output], after].concat())
        })?;
        let scan = Scan { axis: 0, length, is_reversed, body: body.into() };
        let mut last = scan.apply(builder, &scanned, &state, &captures)?;
        if let Some(lengths) = lengths {
            last[1..]
                .iter_mut()
                .for_each(|state| *state = lengths.gt(0).insert_axis(1).select(*state, 0));
        }
        results.push(last);
    }
    let joined = |result: usize| {
        let parts = Vec::from_iter(results.iter().map(|all| all[result].convert(element)));
        match result {
            0 if is_batch_first => builder.stack(&parts, 1).transpose(&[2, 0, 1, 3]),
            0 => builder.stack(&parts, 1),
            _ => swapped(builder.stack(&parts, 0)),
        }
    };
    Ok((0..=initial.len()).map(joined).collect())
}
