//! State, turned into values.
//!
//! A cell holds one tensor. A region that reads a cell from further out captures it, and what a
//! region writes becomes a result of its branch or a carried value of its loop. So a body is
//! lowered without knowing beforehand what it changes, or even what shape that has.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use hlo::ops::{Case, While};
use hlo::passes::without_any_checks;
use hlo::{Builder, Dim, Function, Op, Region, Result, Shape, Tensor, Type, Value, require};
use rustc_hash::FxHashMap;

use super::scope::{Captures, Scope};
use super::varying::Differences;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Cell(usize);

/// What a cell holds until it is written.
#[derive(Clone)]
pub enum Origin {
    /// Zeros, of the type that the first reader expects.
    Zeros,
    Cell(Cell),
    /// A new parameter of the entry.
    Parameter(Type),
}

#[derive(Clone)]
struct Definition {
    /// Of the scope that it belongs to.
    depth: usize,
    origin: Origin,
    /// Otherwise regions may copy its value.
    is_mutable: bool,
}

/// The cells of all scopes.
#[derive(Default)]
pub struct Definitions(RefCell<Vec<Definition>>);

/// What one scope knows of the cells.
#[derive(Default)]
pub struct Contents {
    values: FxHashMap<Cell, Value>,
    written: BTreeSet<Cell>,
}

/// A loop that is built, but not yet part of its scope.
pub struct Repetition<'s> {
    builder: &'s Builder,
    op: While,
    operands: Vec<Tensor<'s>>,
    /// Those that it changes.
    cells: Vec<Cell>,
}

impl<'s> Repetition<'s> {
    /// Adds the loop, and returns the last values, which the caller writes.
    pub fn add(&self) -> Result<BTreeMap<Cell, Tensor<'s>>> {
        self.results_of(self.op.clone())
    }

    /// As [`Self::add`], less the checks, so that the loop is dropped unless its values are used.
    pub fn rehearse(&self) -> Result<BTreeMap<Cell, Tensor<'s>>> {
        self.results_of(unchecked(&self.op)?)
    }

    fn results_of(&self, op: While) -> Result<BTreeMap<Cell, Tensor<'s>>> {
        Ok(self.cells.iter().copied().zip(self.builder.try_add(op, &self.operands)?).collect())
    }
}

fn unchecked(op: &While) -> Result<While> {
    let stripped = |region: &Region| match region.has_side_effect() {
        true => without_any_checks(region).map(Region::from),
        false => Ok(region.clone()),
    };
    Ok(While { condition: stripped(&op.condition)?, body: stripped(&op.body)? })
}

impl Scope<'_> {
    fn define(&self, depth: usize, origin: Origin, is_mutable: bool) -> Cell {
        let mut definitions = self.shared.cells.0.borrow_mut();
        definitions.push(Definition { depth, origin, is_mutable });
        Cell(definitions.len() - 1)
    }

    fn definition(&self, cell: Cell) -> Definition {
        self.shared.cells.0.borrow()[cell.0].clone()
    }

    /// A cell that regions within this scope may write.
    pub fn cell(&self, origin: Origin) -> Cell {
        self.define(self.depth, origin, true)
    }

    /// As [`Self::cell`], for the whole entry.
    pub fn global_cell(&self, origin: Origin) -> Cell {
        self.define(0, origin, true)
    }

    /// A cell that is never written, through which regions can reach a value.
    pub fn keep(&self, value: Option<Tensor>) -> Cell {
        let cell = self.define(self.depth, Origin::Zeros, false);
        self.contents.borrow_mut().values.extend(value.map(|value| (cell, value.value)));
        cell
    }

    /// Nothing, if the cell holds zeros whose type nobody has `expected` yet.
    pub fn read(&self, cell: Cell, expected: Option<&Shape>) -> Option<Tensor<'_>> {
        if let Some(&value) = self.contents.borrow().values.get(&cell) {
            return Some(self.builder.tensor(value));
        }
        let Definition { depth, origin, is_mutable } = self.definition(cell);
        let value = match (self.outside.filter(|_| depth < self.depth), origin) {
            (Some((parent, _)), _) if !is_mutable => {
                self.import(parent.depth, parent.read(cell, expected)?.value)
            }
            (Some(_), _) => self.incoming(cell, expected)?.1,
            (None, Origin::Zeros) => self.builder.zeros(expected?),
            (None, Origin::Cell(source)) => self.read(source, expected)?,
            (None, Origin::Parameter(ty)) => self.builder.parameter(ty),
        };
        if is_mutable {
            self.contents.borrow_mut().values.insert(cell, value.value);
        }
        Some(value)
    }

    /// The parameter, and its position, that holds what a cell did when this region was entered.
    fn incoming(&self, cell: Cell, expected: Option<&Shape>) -> Option<(usize, Tensor<'_>)> {
        let (parent, captures) = self.outside?;
        let outer = parent.read(cell, expected)?;
        let mut values = captures.values.borrow_mut();
        let position = *captures.cells.borrow_mut().entry(cell).or_insert_with(|| {
            values.push(outer.value);
            values.len() - 1
        });
        self.declare_captures(parent, &values);
        Some((position, self.builder.tensor(self.captured.borrow()[position])))
    }

    pub fn write(&self, cell: Cell, value: Tensor) {
        let mut contents = self.contents.borrow_mut();
        contents.values.insert(cell, value.value);
        contents.written.insert(cell);
    }

    pub fn is_written(&self, cell: Cell) -> bool {
        self.contents.borrow().written.contains(&cell)
    }

    /// The cells whose contents `cell` starts with, itself first, less those of inner scopes.
    pub fn origins(&self, cell: Cell) -> impl Iterator<Item = Cell> {
        let source = |&cell: &Cell| match self.definition(cell).origin {
            Origin::Cell(source) => Some(source),
            _ => None,
        };
        std::iter::successors(Some(cell), source).filter(|&cell| {
            let Definition { depth, is_mutable, .. } = self.definition(cell);
            is_mutable && depth <= self.depth
        })
    }

    /// The cells from further out that this region wrote, and their last values.
    pub(super) fn changes(&self) -> Vec<(Cell, Tensor<'_>)> {
        let contents = self.contents.borrow();
        let outer =
            contents.written.iter().filter(|&&cell| self.definition(cell).depth < self.depth);
        outer.map(|cell| (*cell, self.builder.tensor(contents.values[cell]))).collect()
    }

    /// Adds a `case` whose branches act through cells alone. `name` names the sizes in which they differ.
    pub fn branch<T>(
        &self,
        name: &dyn Fn(usize) -> String,
        index: Tensor,
        count: usize,
        build: impl for<'s> FnOnce(&'s [Scope<'s>]) -> Result<T>,
    ) -> Result<T> {
        let captures = Captures::default();
        let scopes: Vec<_> = (0..count).map(|_| Scope::new(Some((self, &captures)))).collect();
        let (mark, outcome) = (self.mark(), build(&scopes)?);
        let changes = scopes.iter().flat_map(Scope::changes);
        let types: BTreeMap<_, _> = changes.map(|(cell, value)| (cell, value.ty())).collect();
        let mut results = vec![Vec::new(); count];
        for (&cell, ty) in &types {
            let size = |&size| if mark.precedes(size) { Dim::ZERO } else { size };
            let unset = ty.with_dims(&Vec::from_iter(ty.dims.iter().map(size)));
            for (scope, own) in scopes.iter().zip(&mut results) {
                own.push(scope.read(cell, Some(&unset)).expect("the type is given"));
            }
        }
        let differences = Differences::evened(&mut results, mark)?;
        let values = captures.values.borrow();
        let finish = |(scope, results): (&Scope, Vec<Tensor>)| {
            scope.declare_captures(self, &values);
            scope.builder.finish(&results).map(Region::from)
        };
        let branches = scopes.iter().zip(results).map(finish).collect::<Result<_>>()?;
        let operands = std::iter::once(&index.value).chain(&*values);
        let operands: Vec<_> = operands.map(|&value| self.builder.tensor(value)).collect();
        let results =
            differences.restored(self, &self.builder.try_add(Case { branches }, &operands)?, name);
        types.into_keys().zip(results).for_each(|(cell, value)| self.write(cell, value));
        Ok(outcome)
    }

    /// Builds a `while` that acts through cells alone. `build` takes the condition's scope and the
    /// body's, and returns the predicate.
    pub fn repeat_while(
        &self,
        build: impl for<'s> FnOnce(&'s Scope<'s>, &'s Scope<'s>) -> Result<Tensor<'s>>,
    ) -> Result<Repetition<'_>> {
        let captures = Captures::default();
        let [condition, body] = [(); 2].map(|()| Scope::new(Some((self, &captures))));
        let predicate = build(&condition, &body)?;
        require!(condition.changes().is_empty(), "a condition that assigns is not supported");
        let (mut cells, mut order, mut next) = (Vec::new(), Vec::new(), Vec::new());
        for (cell, last) in body.changes() {
            let (position, first) =
                body.incoming(cell, Some(&last.ty())).expect("the type is given");
            require!(
                first.ty().equals(&last.ty())?,
                "a variable enters the loop as {} and leaves its body as {}",
                first.ty(),
                last.ty()
            );
            if first != last {
                cells.push(cell);
                order.push(position);
                next.push(last);
            }
        }
        let values = captures.values.borrow();
        let carried = BTreeSet::from_iter(order.iter().copied());
        order.extend((0..values.len()).filter(|position| !carried.contains(position)));
        let finish = |scope: &Scope, results: &[Tensor]| {
            scope.declare_captures(self, &values);
            let function = scope.builder.finish(results)?;
            restricted(&function, &order, function.results())
        };
        let op =
            While { condition: finish(&condition, &[predicate])?, body: finish(&body, &next)? };
        let operands: Vec<_> = order.iter().map(|&i| self.builder.tensor(values[i])).collect();
        Ok(Repetition { builder: &self.builder, op, operands, cells })
    }

    /// A counter without the data that its loop also carries, so that it can be evaluated.
    pub fn counter_alone<'s>(&'s self, counter: Tensor<'s>) -> Option<Tensor<'s>> {
        let Some(Op::While(op)) = counter.op() else {
            return Some(counter);
        };
        let While { condition, body } = unchecked(&op).ok()?;
        let result =
            self.builder.view().node(counter.value)?.results().position(|v| v == counter.value)?;
        let mut needed = parameters_for(&condition, condition.results());
        needed.insert(result);
        let next = |needed: &BTreeSet<usize>| -> Vec<_> {
            needed.iter().filter_map(|&position| body.results().get(position).copied()).collect()
        };
        while let more = parameters_for(&body, &next(&needed))
            && !more.is_subset(&needed)
        {
            needed.extend(more);
        }
        let (order, operands) = (Vec::from_iter(needed.iter().copied()), counter.operands());
        let counting = While {
            condition: restricted(&condition, &order, condition.results()).ok()?,
            body: restricted(&body, &order, &next(&needed)).ok()?,
        };
        let operands: Vec<_> = order.iter().map(|&position| operands[position]).collect();
        if counting.condition.depends_on_data() || counting.body.depends_on_data() {
            return None;
        }
        let results = counter.builder.try_add(counting, &operands).ok()?;
        Some(results[needed.range(..result).count()])
    }
}

/// The positions of the parameters that `values` depend on.
fn parameters_for(function: &Function, values: &[Value]) -> BTreeSet<usize> {
    let nodes = function.nodes().iter().zip(function.nodes_needed_for(values));
    let used = nodes.filter(|(_, is_needed)| *is_needed).flat_map(|(node, _)| &node.operands);
    used.chain(values).filter_map(|&value| function.parameter_index(value)).collect()
}

/// The region that computes `values` from the parameters at the positions in `order`.
fn restricted(function: &Function, order: &[usize], values: &[Value]) -> Result<Region> {
    let builder = Builder::new();
    let unused = builder.integer(hlo::ElementType::I32, 0);
    let mut arguments = vec![unused; function.parameters().len()];
    for &position in order {
        arguments[position] =
            builder.parameter(function.ty(function.parameters()[position]).clone());
    }
    let results = builder.inline_values(function, &arguments, values, |node, operands| {
        Ok(builder.try_add(node.op.clone(), operands)?.into_vec())
    })?;
    builder.finish(&results).map(Region::from)
}
