//! What `inspect` has found, as text and as JSON.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use frontend::Input;
use frontend::source::Dim;
use serde_json::{Value, json};

use super::sizes::Sizes;
use crate::Type;
use crate::cli::printable;

/// The text lists this many inputs or outputs. A model without `--weights` may have hundreds.
const LISTED_PORTS: usize = 16;

#[derive(Default)]
pub struct Report {
    pub format: &'static str,
    pub signatures: Vec<String>,
    pub entry: Option<String>,
    pub inputs: Vec<Port>,
    pub outputs: Vec<Port>,
    /// Whether the figures are for sizes that nothing gave.
    pub assumes_sizes: bool,
    pub sizes: Sizes,
    pub source_ops: BTreeMap<String, usize>,
    /// Absent if something stands in the way.
    pub compiled: Option<Compiled>,
    pub unsupported: Vec<String>,
}

pub struct Port {
    /// `argN` or `outN`.
    pub position: String,
    pub name: Option<String>,
    pub ty: String,
    element: Option<&'static str>,
    shape: Option<Vec<Option<usize>>>,
    /// In the symbols, if a size is open.
    pub open: Option<hlo::Shape>,
    pub is_weight: bool,
}

pub struct Compiled {
    pub work: Work,
    pub weight_bytes: usize,
    pub prepared_bytes: usize,
    pub scratch_bytes: usize,
    pub kernels: usize,
}

/// Of the lowered program before any pass, less the work on weights alone.
#[derive(Default)]
pub struct Work {
    /// For each op, how often it stands there, and the arithmetic that those do in one call.
    pub ops: BTreeMap<&'static str, (usize, u64)>,
    /// Whether the steps of a loop are not known, so that only one is counted.
    pub has_open_loop: bool,
}

impl Port {
    pub fn input(number: usize, input: &Input) -> Self {
        let sizes = |dims: &[Dim]| dims.iter().map(|dim| dim.known()).collect();
        Self {
            position: format!("arg{number}"),
            name: input.name.as_deref().map(Into::into),
            ty: input.ty.to_string(),
            element: input.ty.storage().ok().map(|element| element.name()),
            shape: input.ty.dims.as_deref().map(sizes),
            open: None,
            is_weight: false,
        }
    }

    pub fn output(number: usize, name: Option<&str>, ty: &Type) -> Self {
        Self { position: format!("out{number}"), ..Self::input(number, &Input::new(name, ty)) }
    }

    /// Its position, and its name if that says more.
    pub fn title(&self) -> String {
        match self.name.as_ref().filter(|&name| *name != self.position) {
            Some(name) => format!("{} {}", self.position, printable(name)),
            None => self.position.clone(),
        }
    }

    fn to_json(&self) -> Value {
        let sizes = self
            .open
            .as_ref()
            .map(|shape| Vec::from_iter(shape.dims.iter().map(ToString::to_string)));
        json!({"position": self.position, "name": self.name, "type": self.ty,
            "element": self.element, "shape": self.shape, "open_shape": sizes,
            "is_weight": self.is_weight})
    }
}

impl Work {
    pub fn total(&self) -> u64 {
        self.ops.values().fold(0, |total, (_, own)| total.saturating_add(*own))
    }

    fn dearest_first(&self) -> Vec<(&str, usize, u64)> {
        let mut ops: Vec<_> = self.ops.iter().map(|(name, own)| (*name, own.0, own.1)).collect();
        ops.sort_by_key(|&(_, count, arithmetic)| Reverse((arithmetic, count)));
        ops
    }
}

/// Three digits, and a decimal prefix before the unit.
pub fn quantity(count: u64, unit: &str) -> String {
    let (mut value, mut prefixes) = (count as f64, ["", "k", "M", "G", "T", "P", "E"].as_slice());
    while value >= 999.5 {
        (value, prefixes) = (value / 1e3, &prefixes[1..]);
    }
    let decimals =
        if count < 1000 { 0 } else { usize::from(value < 99.95) + usize::from(value < 9.995) };
    format!("{value:.decimals$} {}{unit}", prefixes[0]).trim_end().into()
}

fn ports<'p>(title: &str, ports: impl Iterator<Item = &'p Port>, lines: &mut Vec<String>) {
    let ports: Vec<_> = ports.collect();
    let listed = &ports[..ports.len().min(LISTED_PORTS)];
    let width = listed.iter().map(|port| port.title().chars().count()).max().unwrap_or(0);
    lines.extend((!ports.is_empty()).then(|| format!("\n{title}")));
    let ty =
        |port: &Port| port.open.as_ref().map_or(port.ty.clone(), |own| printable(&own.to_string()));
    lines.extend(listed.iter().map(|port| format!("  {:width$}  {}", port.title(), ty(port))));
    let more = ports.len() - listed.len();
    lines.extend((more > 0).then(|| format!("  and {more} more, which --json lists")));
}

impl Report {
    pub fn to_text(&self) -> String {
        let mut lines = vec![format!("Format      {}", self.format)];
        let marked =
            |name: &String| match self.signatures.len() > 1 && self.entry.as_ref() == Some(name) {
                true => format!("{} (shown)", printable(name)),
                false => printable(name),
            };
        let signatures: Vec<_> = self.signatures.iter().map(marked).collect();
        lines.extend(
            (!signatures.is_empty()).then(|| format!("Signatures  {}", signatures.join(", "))),
        );
        if self.assumes_sizes {
            lines.push("Open sizes  taken as 1 in these figures, or as small ones that fit; --input gives others".into());
        }
        if let Some(compiled) = &self.compiled {
            let [weights, prepared, scratch] =
                [compiled.weight_bytes, compiled.prepared_bytes, compiled.scratch_bytes]
                    .map(|bytes| quantity(bytes as u64, "B"));
            let arithmetic = quantity(compiled.work.total(), "");
            let caveat = match compiled.work.has_open_loop {
                true => ", counting one step of each loop whose length is not known",
                false => "",
            };
            let bound = match self.inputs.iter().filter(|port| port.is_weight).count() {
                0 => String::new(),
                count => format!(", with {count} of the inputs"),
            };
            lines.push(format!("Arithmetic  {arithmetic} operations in a call{caveat}"));
            lines.push(format!("Weights     {weights}{bound}"));
            lines.push(format!("Prepared    {prepared}, made from the weights at load"));
            lines.push(format!("Scratch     {scratch} for each instance"));
            lines.push(format!("Kernels     {}", compiled.kernels));
        }
        lines.extend(self.sizes.lines());
        ports("Inputs", self.inputs.iter().filter(|port| !port.is_weight), &mut lines);
        ports("Outputs", self.outputs.iter(), &mut lines);

        let mut source: Vec<_> = self.source_ops.iter().collect();
        source.sort_by_key(|&(_, count)| Reverse(count));
        lines.push(format!("\n{:34} {:>7}", "Ops in the file", "count"));
        lines.extend(
            source.iter().map(|(name, count)| format!("  {:32} {count:7}", printable(name))),
        );
        if let Some(Compiled { work, .. }) = &self.compiled {
            lines.push(format!(
                "\n{:34} {:>7} {:>11} {:>7}",
                "Ops once lowered", "count", "arithmetic", "share"
            ));
            for (name, count, arithmetic) in work.dearest_first() {
                let share = 100.0 * arithmetic as f64 / work.total().max(1) as f64;
                let cost = format!(" {:>11} {share:6.1}%", quantity(arithmetic, ""));
                lines.push(format!(
                    "  {name:32} {count:7}{}",
                    if arithmetic > 0 { &cost } else { "" }
                ));
            }
        }
        lines.extend((!self.unsupported.is_empty()).then(|| "\nIt cannot be compiled".into()));
        lines.extend(self.unsupported.iter().map(|cause| format!("  {}", printable(cause))));
        lines.join("\n")
    }

    pub fn to_json(&self) -> Value {
        let ports = |ports: &[Port]| ports.iter().map(Port::to_json).collect::<Value>();
        let mut report = json!({"format": self.format, "signatures": self.signatures,
            "entry": self.entry, "inputs": ports(&self.inputs), "source_ops": self.source_ops,
            "assumes_sizes": self.assumes_sizes, "unsupported": self.unsupported});
        self.sizes.add_to(&mut report);
        if let Some(compiled) = &self.compiled {
            let op = |(name, count, arithmetic)| json!({"name": name, "count": count, "arithmetic": arithmetic});
            report["outputs"] = ports(&self.outputs);
            report["ops"] = compiled.work.dearest_first().into_iter().map(op).collect();
            report["arithmetic"] = compiled.work.total().into();
            report["has_open_loop"] = compiled.work.has_open_loop.into();
            report["weight_bytes"] = compiled.weight_bytes.into();
            report["prepared_bytes"] = compiled.prepared_bytes.into();
            report["scratch_bytes"] = compiled.scratch_bytes.into();
            report["kernels"] = compiled.kernels.into();
        }
        report
    }
}
