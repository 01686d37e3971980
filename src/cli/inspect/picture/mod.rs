//! A picture of a fused program: a box for each kernel, from top to bottom in the order in which
//! they run, and an arrow for each tensor that passes between two. Weights are left out.

mod folding;
mod svg;

use std::collections::{BTreeSet, HashMap};

use hlo::counting::Counted;
use hlo::{Function, Node, Op};
use plan::ops::{Fusion, FusionKind};
use plan::{Summary, fusion};

use super::report::{Port, Report, quantity};
use crate::pipeline::Planned;

/// More inputs or outputs than this share a box.
const SEPARATE_PORTS: usize = 6;

#[derive(Clone, PartialEq, Eq, Hash)]
struct Label {
    /// Chooses the colour.
    kind: &'static str,
    title: String,
    /// At the right of the title.
    aside: String,
    lines: Vec<String>,
}

enum Item {
    /// Boxes are numbered from the top, before any are folded away.
    Box(usize, Label),
    Frame {
        title: String,
        is_repetition: bool,
        items: Vec<Item>,
    },
}

/// The box that a value comes from. A weight has none.
type Source = Option<usize>;

struct Tracer<'p> {
    kernels: HashMap<&'p Fusion, usize>,
    boxes: usize,
    arrows: BTreeSet<(usize, usize)>,
}

pub fn draw(planned: &Planned, report: &Report) -> String {
    let kernels = planned.kernels.iter().zip(0..).collect();
    let (mut tracer, mut items) =
        (Tracer { kernels, boxes: 0, arrows: BTreeSet::new() }, Vec::new());
    let main = &planned.parts[planned.parts.len() - 1];
    let port = |&input: &usize| report.inputs.get(input).filter(|port| !port.is_weight);
    let ports: Vec<_> = main.inputs.iter().filter_map(port).collect();
    let mut boxes = tracer.ports("input", &ports, &mut items).into_iter();
    let sources = main.inputs.iter().map(|input| port(input).and_then(|_| boxes.next()));
    let results = tracer.function(&main.function, sources.collect(), &mut items);
    let outputs = tracer.ports("output", &Vec::from_iter(&report.outputs), &mut items);
    tracer
        .arrows
        .extend(results.into_iter().zip(outputs).filter_map(|(from, to)| Some((from?, to))));

    let mut shown = Vec::from_iter(0..tracer.boxes);
    let items = folding::fold(items, &mut shown);
    // The arrows from one repetition to the next would point back.
    let arrows = tracer.arrows.iter().map(|&(from, to)| (shown[from], shown[to]));
    svg::render(&items, &arrows.filter(|(from, to)| from < to).collect())
}

impl Tracer<'_> {
    fn add(&mut self, label: Label, items: &mut Vec<Item>) -> usize {
        items.push(Item::Box(self.boxes, label));
        self.boxes += 1;
        self.boxes - 1
    }

    /// Returns the box of each.
    fn ports(&mut self, kind: &'static str, ports: &[&Port], items: &mut Vec<Item>) -> Vec<usize> {
        let label = |title, aside| Label { kind, title, aside, lines: Vec::new() };
        if ports.len() > SEPARATE_PORTS {
            let all = label(format!("{} {kind}s", ports.len()), String::new());
            return vec![self.add(all, items); ports.len()];
        }
        ports.iter().map(|port| self.add(label(port.title(), port.ty.clone()), items)).collect()
    }

    /// Adds a function's items, and returns where its results come from.
    fn function(
        &mut self,
        function: &Function,
        arguments: Vec<Source>,
        items: &mut Vec<Item>,
    ) -> Vec<Source> {
        let mut sources = vec![None; function.value_count()];
        function
            .parameters()
            .iter()
            .zip(arguments)
            .for_each(|(own, from)| sources[own.index()] = from);
        for node in function.nodes() {
            let operands = node.operands.iter().map(|operand| sources[operand.index()]).collect();
            let results = self.node(function, node, operands, items);
            node.results().zip(results).for_each(|(result, from)| sources[result.index()] = from);
        }
        function.results().iter().map(|result| sources[result.index()]).collect()
    }

    fn node(
        &mut self,
        function: &Function,
        node: &Node,
        operands: Vec<Source>,
        items: &mut Vec<Item>,
    ) -> Vec<Source> {
        let is_alias = |&[operand]: &[hlo::Value; 1]| {
            let mut results = node.results().map(|result| function.ty(result));
            results.any(|result| fusion::is_alias(&node.op, function.ty(operand), result))
        };
        let mut frame = |tracer: &mut Self, title, region: &Function, operands| {
            let mut inside = Vec::new();
            let results = tracer.function(region, operands, &mut inside);
            items.push(Item::Frame { title, is_repetition: false, items: inside });
            results
        };
        let label = match &node.op {
            Op::Constant(_) => return Vec::new(),
            Op::While(op) => {
                let steps = Counted::new(function, op, &node.operands).map(|counted| counted.steps);
                if op.condition.nodes().iter().any(|node| node.op.is::<Fusion>()) {
                    frame(self, "condition of the loop".into(), &op.condition, operands.clone());
                }
                let title = steps.map_or("loop".into(), |steps| format!("loop of {steps} steps"));
                return frame(self, title, &op.body, operands);
            }
            Op::Case(op) => {
                let mut joined = operands[..1].to_vec();
                for (number, branch) in op.branches.iter().enumerate() {
                    joined.extend(frame(
                        self,
                        format!("branch {number}"),
                        branch,
                        operands[1..].to_vec(),
                    ));
                }
                let title = "the chosen branch's results".into();
                let label =
                    Label { kind: "scalar", title, aside: String::new(), lines: Vec::new() };
                let own = self.add(label, items);
                return self.connect(joined, own, node);
            }
            _ if node.operands[..].try_into().is_ok_and(is_alias) => return operands,
            op if let Some(fusion) = op.extension()
                && let Some(&number) = self.kernels.get(fusion) =>
            {
                kernel(number, fusion)
            }
            Op::CustomCall(call) => {
                let (title, lines) = ("library call".into(), vec![call.target.to_string()]);
                Label { kind: "library", title, aside: String::new(), lines }
            }
            // Neighbours that work on a few elements share a box.
            _ => {
                let title = "arithmetic in registers".into();
                let label =
                    Label { kind: "scalar", title, aside: String::new(), lines: Vec::new() };
                match items.last() {
                    Some(&Item::Box(last, ref own)) if *own == label => {
                        return self.connect(operands, last, node);
                    }
                    _ => label,
                }
            }
        };
        let own = self.add(label, items);
        self.connect(operands, own, node)
    }

    fn connect(&mut self, operands: Vec<Source>, to: usize, node: &Node) -> Vec<Source> {
        self.arrows.extend(operands.into_iter().flatten().map(|from| (from, to)));
        vec![Some(to); node.results().len()]
    }
}

fn kernel(number: usize, fusion: &Fusion) -> Label {
    let kind = match fusion.kind {
        FusionKind::Loop => "loop",
        FusionKind::Rows(_) => "rows",
        FusionKind::Contraction => "contraction",
        FusionKind::Ordered => "ordered",
        FusionKind::Scalar => "scalar",
    };
    let Summary { description, operations, .. } = Summary::new(fusion);
    let aside = if operations > 0 { quantity(operations, "") + " ops" } else { String::new() };
    Label { kind, title: format!("kernel {number}: {kind}"), aside, lines: vec![description] }
}
