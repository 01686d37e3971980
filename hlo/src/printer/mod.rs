//! Prints a function as a StableHLO module.
//!
//! Ops with a simple, stable pretty form use it, and the rest use MLIR's generic form. Ops that
//! StableHLO lacks are printed in the `hlolift` dialect. Captured values are named where they were defined,
//! so regions read as they do in the source.

mod attributes;
mod declared;
mod dynamic;
mod sizes;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display, Formatter};

use attributes::{Dense, attributes, list, quoted, setting};
use declared::{Shown, declared_element, printed_name};
use sizes::Sizes;

use crate::open::Condition;
use crate::ops::{Binary, Check, Placeholder, Unary};
use crate::{Builder, Function, Node, Op, Region, Shape};

/// The function that a composite op stands for.
#[derive(Clone, Debug)]
pub struct Decomposition {
    /// Of the op, with its namespace.
    pub name: String,
    pub symbol: String,
    pub body: Region,
}

/// A function, and what its module says besides.
#[derive(Clone, Copy)]
pub struct Listing<'f> {
    pub main: &'f Function,
    /// Custom calls of these symbols are printed as `stablehlo.composite`.
    pub decompositions: &'f [Decomposition],
    /// Custom calls of these symbols are printed as calls of these functions.
    pub callees: &'f [(&'f str, &'f Function)],
    /// Of the first parameters.
    pub names: &'f [String],
    /// Pairs of a parameter and the result that may take over its buffer.
    pub donations: &'f [(usize, usize)],
    /// Of the first results.
    pub result_names: &'f [Option<String>],
    /// The parameter that is the [seed](crate::seed). No caller passes it: `stablehlo.rng` draws it.
    pub seed: Option<usize>,
    /// With these conditions on the symbols, open sizes are printed as StableHLO has them: as `?`,
    /// with dynamic ops. [`Self::check_open`] must pass. Otherwise they stand in braces.
    pub open: Option<&'f [Condition]>,
}

impl<'f> Listing<'f> {
    /// The attribute of a result that has a name.
    pub const RESULT_NAME: &'static str = "hlolift.name";

    /// The attribute of a parameter that spells each of its sizes.
    pub const SIZES: &'static str = "hlolift.sizes";
    /// The one that gives each name in them its least and its greatest value.
    pub const BOUNDS: &'static str = "hlolift.bounds";

    pub fn of(main: &'f Function) -> Self {
        let (decompositions, callees, names, donations, result_names, seed) = Default::default();
        Self { main, decompositions, callees, names, donations, result_names, seed, open: None }
    }

    /// The type of each result, and what follows it.
    fn results(&self, printer: &Printer) -> String {
        let result = |(number, ty): (usize, Shown)| match self.result_names.get(number) {
            Some(Some(name)) => {
                format!("{ty} {{{} = {}}}", Self::RESULT_NAME, quoted(name.as_bytes()))
            }
            _ => ty.to_string(),
        };
        let types = self.main.results().iter().map(|&value| printer.shown(self.main.ty(value)));
        list(types.enumerate().map(result))
    }

    /// What follows the type of each parameter.
    fn notes(&self) -> Vec<String> {
        let types = self.main.types(self.main.parameters());
        let of_sizes = |ty| if self.open.is_some() { sizes::attributes(ty) } else { Vec::new() };
        let mut attributes = Vec::from_iter(types.iter().map(of_sizes));
        for &(parameter, result) in self.donations {
            attributes[parameter].push(format!("tf.aliasing_output = {result} : i32"));
        }
        let note = |own: &Vec<_>| {
            if own.is_empty() { String::new() } else { format!(" {{{}}}", list(own)) }
        };
        let mut notes = Vec::from_iter(attributes.iter().map(note));
        for (note, name) in notes.iter_mut().zip(self.names) {
            *note += &format!(" loc({})", quoted(name.as_bytes()));
        }
        notes
    }
}

impl Display for Function {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        Listing::of(self).fmt(out)
    }
}

impl Display for Listing<'_> {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        let mut printer = Printer {
            out,
            composites: self.decompositions.iter().map(|d| (&*d.symbol, &*d.name)).collect(),
            callees: self.callees.iter().map(|&(symbol, _)| symbol).collect(),
            checks: BTreeMap::new(),
            combiners: Vec::new(),
            is_dynamic: self.open.is_some(),
            sizes: Sizes::default(),
            spelling: None,
            indent: 2,
            values: 0,
            arguments: 0,
        };
        writeln!(printer.out, "module {{")?;
        printer.function("public @main", self)?;
        let decompositions = self.decompositions.iter().map(|d| (&*d.symbol, &*d.body));
        for (symbol, body) in decompositions.chain(self.callees.iter().copied()) {
            printer.function(&format!("private @{symbol}"), &Listing::of(body))?;
        }
        while let Some((symbol, body, spelling)) = printer.combiners.pop() {
            printer.spelling = spelling;
            printer.function(&format!("private @{symbol}"), &Listing::of(&body))?;
        }
        printer.spelling = None;
        for (symbol, operands) in std::mem::take(&mut printer.checks) {
            let nothing =
                Builder::function(&operands, |_, _| Vec::new()).map_err(|_| fmt::Error)?;
            printer.function(&format!("private @{symbol}"), &Listing::of(&nothing))?;
        }
        writeln!(printer.out, "}}")
    }
}

/// A value as the text knows it.
#[derive(Clone)]
struct Named {
    name: String,
    ty: Shown,
}

fn names(values: &[Named]) -> String {
    list(values.iter().map(|value| &value.name))
}

fn types(values: &[Named]) -> String {
    list(values.iter().map(|value| &value.ty))
}

fn declared(values: &[Named], notes: &[String]) -> String {
    let notes = notes.iter().map(String::as_str).chain(std::iter::repeat(""));
    list(values.iter().zip(notes).map(|(Named { name, ty }, note)| format!("{name}: {ty}{note}")))
}

fn signature(operands: &[Named], results: &[Named]) -> String {
    match results {
        [result] => format!("({}) -> {}", types(operands), result.ty),
        _ => format!("({}) -> ({})", types(operands), types(results)),
    }
}

struct Printer<'o, 'f> {
    out: &'o mut Formatter<'f>,
    /// The name of the op for each symbol.
    composites: BTreeMap<&'o str, &'o str>,
    callees: BTreeSet<&'o str>,
    /// The decompositions of the checks so far, which do nothing, and their parameters.
    checks: BTreeMap<String, Vec<Shape>>,
    /// The functions that dynamic windows call, each with its symbol and its spelling.
    combiners: Vec<(String, Region, Option<String>)>,
    is_dynamic: bool,
    sizes: Sizes,
    /// The element type of the values that are being named, if it is declared.
    spelling: Option<String>,
    indent: usize,
    /// How many names of each kind have been given out.
    values: usize,
    arguments: usize,
}

impl Printer<'_, '_> {
    fn function(&mut self, heading: &str, listing: &Listing) -> fmt::Result {
        (self.values, self.arguments) = (0, 0);
        let function = listing.main;
        let parameters = self.arguments(&function.types(function.parameters()));
        let (mut passed, mut notes) = (parameters.clone(), listing.notes());
        let seed = listing.seed.map(|position| (passed.remove(position), notes.remove(position)));
        let (passed, results) = (declared(&passed, &notes), listing.results(self));
        writeln!(self.out, "  func.func {heading}({passed}) -> ({results}) {{")?;
        if let Some((Named { name, ty }, _)) = seed {
            let (word, most, count) = ("tensor<ui64>", u64::MAX, ty.ty.len());
            writeln!(self.out, "    %low = stablehlo.constant dense<0> : {word}")?;
            writeln!(self.out, "    %high = stablehlo.constant dense<{most}> : {word}")?;
            writeln!(self.out, "    %shape = stablehlo.constant dense<{count}> : tensor<1xi64>")?;
            writeln!(
                self.out,
                "    {name} = stablehlo.rng %low, %high, %shape, distribution = UNIFORM : \
                 ({word}, {word}, tensor<1xi64>) -> {ty}"
            )?;
        }
        if let Some(conditions) = listing.open {
            self.read_symbols(&parameters, conditions)?;
        }
        self.block(function, &parameters, &[], "return")?;
        writeln!(self.out, "  }}")
    }

    fn arguments(&mut self, types: &[Shape]) -> Vec<Named> {
        let first = self.arguments;
        self.arguments += types.len();
        (first..)
            .zip(types)
            .map(|(n, ty)| Named { name: format!("%arg{n}"), ty: self.shown(ty) })
            .collect()
    }

    fn shown(&self, ty: &Shape) -> Shown {
        Shown { ty: ty.clone(), spelling: self.spelling.clone(), is_dynamic: self.is_dynamic }
    }

    fn start_line(&mut self, outdent: usize) -> fmt::Result {
        write!(self.out, "{:1$}", "", 2 * (self.indent - outdent))
    }

    /// Prints the nodes of `function`, whose parameters are `arguments` and then `captures`.
    fn block(
        &mut self,
        function: &Function,
        arguments: &[Named],
        captures: &[Named],
        terminator: &str,
    ) -> fmt::Result {
        let mut named = vec![None; function.value_count()];
        for (parameter, given) in function.parameters().iter().zip(arguments.iter().chain(captures))
        {
            named[parameter.index()] = Some(given.clone());
        }
        let find = |named: &[Option<Named>], values: &[crate::Value]| -> Vec<Named> {
            values.iter().filter_map(|value| named[value.index()].clone()).collect()
        };
        let (only_declared, outer_sizes) = (declared::only_declared(function), self.sizes.clone());
        for (node, _) in function.nodes().iter().zip(only_declared).filter(|(_, only)| !only) {
            let (outer, mut source) = (self.spelling.clone(), node);
            if let Some(element) = declared_element(&node.op)
                && let Some(declared) = node.operands.first().and_then(|&x| function.node(x))
            {
                (self.spelling, source) = (Some(element.into()), declared);
            }
            let operands = find(&named, &source.operands);
            let dynamic = self.dynamic(&source.op, &operands)?;
            let results = self.start_node(function, node)?;
            match dynamic {
                Some(dynamic) => dynamic.print(self.out, &results)?,
                None => self.node(&source.op, &operands, &results)?,
            }
            self.spelling = outer;
            writeln!(self.out)?;
            node.results()
                .zip(results)
                .for_each(|(value, result)| named[value.index()] = Some(result));
        }
        self.sizes = outer_sizes;
        self.start_line(0)?;
        match find(&named, function.results()).as_slice() {
            [] => writeln!(self.out, "{terminator}"),
            results => writeln!(self.out, "{terminator} {} : {}", names(results), types(results)),
        }
    }

    /// Names a node's results, and prints them up to the equals sign.
    fn start_node(&mut self, function: &Function, node: &Node) -> Result<Vec<Named>, fmt::Error> {
        let (number, count) = (self.values, node.results().len());
        self.values += 1;
        self.start_line(0)?;
        match count {
            0 => {}
            1 => write!(self.out, "%{number} = ")?,
            _ => write!(self.out, "%{number}:{count} = ")?,
        }
        let name =
            |index| if count == 1 { format!("%{number}") } else { format!("%{number}#{index}") };
        Ok(node
            .results()
            .enumerate()
            .map(|(index, value)| Named { name: name(index), ty: self.shown(function.ty(value)) })
            .collect())
    }

    fn node(&mut self, op: &Op, operands: &[Named], results: &[Named]) -> fmt::Result {
        let (name, x, full) = (op.name(), names(operands), signature(operands, results));
        let uniform = || operands.iter().all(|operand| operand.ty == results[0].ty);
        let pretty = match op {
            Op::Constant(op) if self.spelling.is_some() => {
                let value = format!("{} : {}", Dense(&op.0), op.0.ty());
                return write!(self.out, "\"stablehlo.constant\"() <{{value = {value}}}> : {full}");
            }
            op if let Some(name) = printed_name(op) => {
                return write!(self.out, "{name} {x} : {full}");
            }
            op if let Some(call) = Placeholder::call(op) => {
                return self.node(&call.clone().into(), operands, results);
            }
            Op::CustomCall(call) if self.callees.contains(&*call.target) => {
                return write!(self.out, "func.call @{}({x}) : {full}", call.target);
            }
            Op::Constant(op) => format!("{} : {}", Dense(&op.0), results[0].ty),
            Op::CustomCall(call) if let Some(name) = self.composites.get(&*call.target) => {
                let (name, settings) = (quoted(name.as_bytes()), setting(&call.config));
                return write!(
                    self.out,
                    "stablehlo.composite {name} {x} {{composite_attributes = {settings}, decomposition = @{}}} : {full}",
                    call.target
                );
            }
            // StableHLO has no such op, and other compilers pass over this one.
            Op::Check(op) => {
                let types: Vec<_> = operands.iter().map(|operand| operand.ty.ty.clone()).collect();
                let elements = types.iter().map(|ty| format!("_{}", ty.element.name()));
                let symbol = format!("hlolift_check{}", elements.collect::<String>());
                let (name, message) = (Check::COMPOSITE, quoted(op.message.as_bytes()));
                write!(
                    self.out,
                    "stablehlo.composite \"{name}\" {x} {{composite_attributes = {{message = {message}}}, decomposition = @{symbol}}} : {full}"
                )?;
                self.checks.insert(symbol, types);
                if let Some((symbol, _)) = op.defines.and_then(crate::Dim::as_found) {
                    self.sizes.define(symbol, &operands[1].name);
                }
                return Ok(());
            }
            Op::Iota(op) => format!("dim = {} : {}", op.axis, op.ty),
            Op::Unary(Unary::Erf) => return self.generic(op, operands, results),
            Op::Bitcast(to) if to.0.is_complex() != operands[0].ty.element.is_complex() => {
                return self.generic(op, operands, results);
            }
            Op::Binary(Binary::MultiplyHigh) => return self.generic(op, operands, results),
            Op::Binary(Binary::Complex) => format!("{x} : {full}"),
            Op::Unary(_) | Op::Binary(_) | Op::Fma(_) if uniform() => {
                format!("{x} : {}", results[0].ty)
            }
            Op::Unary(_)
            | Op::Convert(_)
            | Op::Bitcast(_)
            | Op::Reshape(_)
            | Op::DynamicUpdateSlice(_) => format!("{x} : {full}"),
            Op::Compare(op) => {
                let direction = format!("{:?}", op.direction).to_uppercase();
                format!(
                    "{direction}, {x}{} : {full}",
                    if op.total_order { ", TOTALORDER" } else { "" }
                )
            }
            Op::Select(_) => format!("{x} : {}, {}", operands[0].ty, results[0].ty),
            Op::Broadcast(op) => format!("{x}, dims = {:?} : {full}", op.axes),
            Op::Transpose(op) => format!("{x}, dims = {:?} : {full}", op.permutation),
            Op::Reverse(op) => format!("{x}, dims = {:?} : {}", op.axes, results[0].ty),
            Op::Concatenate(op) => format!("{x}, dim = {} : {full}", op.axis),
            Op::DynamicSlice(op) => format!("{x}, sizes = {:?} : {full}", op.sizes),
            Op::Slice(op) => {
                let range = |axis: usize| match (op.starts[axis], op.limits[axis], op.strides[axis])
                {
                    (start, limit, 1) => format!("{start}:{limit}"),
                    (start, limit, stride) => format!("{start}:{limit}:{stride}"),
                };
                format!("{x} [{}] : {full}", list((0..op.starts.len()).map(range)))
            }
            Op::Pad(op) => format!(
                "{x}, low = [{}], high = [{}], interior = [{}] : {full}",
                list(op.padding.iter().map(|padding| padding.low)),
                list(op.padding.iter().map(|padding| padding.high)),
                list(op.padding.iter().map(|padding| padding.interior)),
            ),
            Op::Dot(op) => {
                let batching = match op.lhs_batch.len() {
                    0 => String::new(),
                    _ => format!("batching_dims = {:?} x {:?}, ", op.lhs_batch, op.rhs_batch),
                };
                format!(
                    "{x}, {batching}contracting_dims = {:?} x {:?} : {full}",
                    op.lhs_contracting, op.rhs_contracting
                )
            }
            Op::Reduce(reduce) => match reduce.body.as_binary().filter(|op| op.is_commutative()) {
                Some(applied) => {
                    let (input, initial, applied) =
                        (&operands[0].name, &operands[1].name, applied.name());
                    return write!(
                        self.out,
                        "stablehlo.reduce({input} init: {initial}) applies stablehlo.{applied} across dimensions = {:?} : {full}",
                        reduce.axes
                    );
                }
                None => return self.generic(op, operands, results),
            },
            _ => return self.generic(op, operands, results),
        };
        write!(self.out, "stablehlo.{name} {pretty}")
    }

    fn generic(&mut self, op: &Op, operands: &[Named], results: &[Named]) -> fmt::Result {
        let dialect = match op {
            Op::Unary(Unary::Erf) | Op::TopK(_) | Op::Binary(Binary::MultiplyHigh) => "chlo",
            Op::Size(_) | Op::Window(_) | Op::Extension(_) => "hlolift",
            // StableHLO has no bitcast between real and complex types, the only one that gets here.
            Op::Bitcast(_) => "hlolift",
            _ => "stablehlo",
        };
        let (operands, captures) = operands.split_at(operands.len() - op.capture_count());
        write!(self.out, "\"{dialect}.{}\"({})", op.name(), names(operands))?;
        let ranks: Vec<_> = operands.iter().map(|operand| operand.ty.rank()).collect();
        let attributes = attributes(op, &ranks);
        if !attributes.is_empty() {
            write!(
                self.out,
                " <{{{}}}>",
                list(attributes.iter().map(|(name, value)| format!("{name} = {value}")))
            )?;
        }
        let regions = op.regions();
        for (index, region) in regions.iter().enumerate() {
            writeln!(self.out, "{}", if index == 0 { " ({" } else { ", {" })?;
            let parameters = &region.parameters()[..region.parameters().len() - captures.len()];
            let arguments = self.arguments(&region.types(parameters));
            self.indent += 1;
            if !arguments.is_empty() {
                self.start_line(1)?;
                writeln!(self.out, "^bb0({}):", declared(&arguments, &[]))?;
            }
            self.block(region, &arguments, captures, "stablehlo.return")?;
            self.indent -= 1;
            self.start_line(0)?;
            write!(self.out, "{}", if index + 1 == regions.len() { "})" } else { "}" })?;
        }
        write!(self.out, " : {}", signature(operands, results))
    }
}
