//! Writes the loops that a [`Schedule`] describes. Nothing here weighs one way against another.

mod attention;
mod columns;
mod exchanges;
mod greatest;
mod mix;
mod nest;
mod network;
mod overlap;
mod product;
mod rows;
mod scan;
mod scatter;
mod sort;
mod sweep;

use hlo::ops::Binary;
use hlo::{Dim, ElementType, Node, Op, Value};
use indices::{Point, inside_frame};
use machine::Capabilities;
use plan::fusion::{computed_results, frame, leaders};
use plan::ops::Fusion;
use plan::schedule::{Form, Schedule};
use plan::tiling::temporaries;

use crate::element::{Elements, Memory, Source, Store};
use crate::kernel::{Kernel, KernelBuilder, Role, Val};
use crate::scalar;

/// A kernel under construction.
struct Writer<'s> {
    e: Elements<'s>,
}

pub fn write(fusion: &Fusion, schedule: &Schedule) -> Kernel {
    let has_fma = schedule.capabilities.contains(Capabilities::FMA);
    let mut builder = KernelBuilder::new(Role::Kernel, schedule.lanes, has_fma);
    builder.emitter = schedule.emitter;
    builder.expect_symbols_at(
        fusion.body.parameters().len() + fusion.body.results().len() + temporaries(fusion).len(),
    );
    let mut writer = Writer { e: Elements::new(&mut builder, &fusion.body) };
    // Pointers are read where they are first needed, since there may be thousands.
    for (position, &parameter) in fusion.body.parameters().iter().enumerate() {
        writer.e.sources.insert(parameter, Source::Argument(position));
    }
    writer.form(&schedule.form, &leaders(fusion));
    schedule.frame.iter().for_each(|frame| writer.fill_frame(frame));
    builder.finish()
}

impl Writer<'_> {
    fn form(&mut self, form: &Form, leaders: &[&Node]) {
        let node = match (form, leaders) {
            (Form::Map(sweep), _) => return self.map(sweep),
            (Form::Rows(form), _) => return self.rows(form, leaders),
            _ => leaders[0],
        };
        match (form, &node.op) {
            (Form::Update(sweep), _) => self.update(sweep, node),
            (Form::Concatenate(pieces), _) => self.concatenate(pieces, &node.operands),
            (Form::Interleave(sweep), _) => self.interleave(sweep, &node.operands),
            (Form::Columns(form), Op::Reduce(op)) => self.columns(form, op, node),
            (Form::Product(form), op) if let Some(op) = op.extension() => {
                self.product(form, op, node)
            }
            (Form::Dots(form), op) if let Some(op) = op.extension() => self.dots(form, op, node),
            (Form::Attention(form), op) if let Some(op) = op.extension() => {
                self.attention(form, op, node)
            }
            (Form::Mix(nest), op) if let Some(op) = op.extension() => self.mix(nest, op, node),
            (Form::Scan(form), op) if let Some(op) = op.extension() => self.scan(form, op, node),
            (Form::Scatter(form), Op::Scatter(op)) => self.scatter(form, op, node),
            (Form::MergeSort(nest), Op::Sort(op)) => self.merge_sort(nest, op, node),
            (Form::Exchanges(nest), Op::Sort(op)) => self.exchanges(nest, op, node),
            (Form::Network(form), _) => self.network(form, node),
            (Form::TopK(form), Op::TopK(op)) => self.top_k(form, op, node),
            (_, op) => unreachable!("the schedule is not one of {}", op.name()),
        }
    }

    fn lanes(&self) -> usize {
        self.e.b.lanes()
    }

    /// The buffer of a result or, past those, of a temporary.
    fn output(&mut self, position: usize) -> Memory {
        Memory {
            base: self.e.b.argument(self.e.function.parameters().len() + position),
            is_mutable: true,
        }
    }

    /// The type in the buffer of an operand or a result.
    fn buffer_element(&self, buffer: usize) -> ElementType {
        let body = self.e.function;
        let result = || &body.results()[buffer - body.parameters().len()];
        body.ty(*body.parameters().get(buffer).unwrap_or_else(result)).element
    }

    fn store_output(&mut self, position: usize, point: &Point, value: Val) {
        self.store_outputs(position, std::slice::from_ref(point), [value]);
    }

    fn store_outputs(
        &mut self,
        position: usize,
        points: &[Point],
        values: impl IntoIterator<Item = Val>,
    ) {
        let (body, mut stores) = (self.e.function, Vec::new());
        for (point, value) in points.iter().zip(values) {
            let place = match frame(body).filter(|_| position == 0) {
                Some(node) => inside_frame(self.e.b, body, node, point),
                None => Some(point.position.clone()),
            };
            if let Some(position) = place {
                stores.push(Store { position, lanes: point.lanes, value });
                continue;
            }
            for lane in self.e.lanes_to_store(point.lanes) {
                let element = self.e.b.permute(value, |_| lane);
                self.store_output(position, &point.lane(self.e.b.active_lane(lane)), element);
            }
        }
        let base = self.output(position).base;
        self.e.store_all(base, body.ty(body.results()[position]).element, stores);
    }

    /// Runs `body` with so many lanes that count, or with all.
    fn masked<T>(&mut self, active: Option<Dim>, body: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.e.b.set_active_lanes(active);
        let result = body(self);
        self.e.b.set_active_lanes(outer);
        result
    }

    /// Computes `values` at independent points, with their instructions mingled.
    fn together(
        &mut self,
        points: &[Point],
        mut compute: impl FnMut(&mut Self, usize) -> Vec<Val>,
    ) -> Vec<Vec<Val>> {
        let mut marks = Vec::new();
        let mut each = |number| {
            marks.push(self.e.b.mark());
            compute(self, number)
        };
        let values = (0..points.len()).map(&mut each).collect();
        self.e.b.interleave(&marks);
        values
    }

    /// Stores the results, given each point's elements of the `known` values. All are computed
    /// before any is stored, since a result may take the place of an operand.
    fn store_results(&mut self, points: &[Point], known: &[Value], elements: &[Val]) {
        let results = computed_results(self.e.function);
        let values = self.together(points, |s, number| {
            for (&value, &element) in known.iter().zip(&elements[number * known.len()..]) {
                s.e.sources.insert(value, Source::Current(element));
            }
            s.e.each(&results, &points[number])
        });
        for position in 0..results.len() {
            self.store_outputs(position, points, values.iter().map(|values| values[position]));
        }
    }

    fn identity(&mut self, monoid: Binary, element: ElementType) -> Val {
        // Positive zero would lose the sign of a sum of negative zeros.
        let bits = if monoid == Binary::Add {
            Some(element.encode_f64(-0.0))
        } else {
            monoid.identity(element)
        };
        scalar::constant(self.e.b, element, bits.expect("a monoid has an identity") as u64)
    }

    fn add(&mut self, element: ElementType, x: Val, y: Val) -> Val {
        scalar::apply(self.e.b, &Binary::Add.into(), element, &[x, y])
    }
}
