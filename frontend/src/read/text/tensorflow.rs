//! The types, attributes and syntax of TensorFlow's dialects. A `tf_executor.graph` is replaced by
//! its ops, in order, as soon as it is read.

use std::sync::Arc;

use hlo::{ElementType, Error, Result, require};

use super::Parser;
use super::ops::Draft;
use crate::read::tensorflow::{dataflow, tensor_from_text};
use crate::source::{Attribute, Element, Integers, Op, Region, Type};

/// An attribute's or a type's name less its sigil and dialect. `tf` is the older spelling.
pub fn in_dialect(name: &str) -> Option<&str> {
    let (dialect, kind) = name[1..].split_once('.').unwrap_or((&name[1..], ""));
    ["tf_type", "tf"].contains(&dialect).then_some(kind)
}

impl Parser<'_> {
    /// The rest of `!tf_type.kind`.
    pub(super) fn tensorflow_type(&mut self, kind: &str) -> Result<Type> {
        let subtypes = self.cursor.sees("<").then(|| self.list("<", ">", Self::ty)).transpose()?;
        Ok(Type::Scalar(match kind {
            "qint8" => Element::Plain(ElementType::I8),
            "qint16" => Element::Plain(ElementType::I16),
            "qint32" => Element::Plain(ElementType::I32),
            "quint8" => Element::Plain(ElementType::U8),
            "quint16" => Element::Plain(ElementType::U16),
            "resource" => Element::Resource(match subtypes.as_deref() {
                Some([Type::Tensor(contents)]) => Some(Arc::clone(contents)),
                _ => None,
            }),
            _ if kind.ends_with("ref") => Element::Unknown,
            _ => Element::Opaque(format!("!tf_type.{kind}").into()),
        }))
    }

    /// The rest of `#tf_type.kind`, unless it means nothing here.
    pub(super) fn tensorflow_attribute(&mut self, kind: &str) -> Result<Option<Attribute>> {
        let mut inside = self.cursor;
        if !inside.eat("<") {
            return Ok(None);
        }
        let value = match kind {
            "shape" => {
                let start = self.cursor;
                let text = self.cursor.balanced()?.trim_matches(['<', '>', ' ']);
                let size = |size: &str| if size == "?" { Some(-1) } else { size.parse().ok() };
                let sizes: Option<Integers> =
                    text.split_terminator('x').map(|s| size(s.trim())).collect();
                match sizes {
                    _ if text == "*" => Attribute::Unit,
                    Some(sizes) => Attribute::Integers(sizes),
                    None => return Err(start.error("expected a shape such as `<2x?x3>`")),
                }
            }
            "func" => {
                self.cursor.balanced()?;
                let end = std::mem::replace(&mut self.cursor, inside);
                let symbol = self.symbol()?;
                self.cursor = end;
                Attribute::Symbol(symbol)
            }
            "" if inside.eat("tensor_proto") && inside.eat(":") => {
                let start = inside;
                let text = const_hex::decode(inside.quoted()?).unwrap_or_default();
                let text = String::from_utf8_lossy(&text);
                let text = text.strip_prefix("tftensor$");
                let text = text.ok_or_else(|| start.expected("a tensor in hexadecimal"))?;
                self.cursor.balanced()?;
                if self.cursor.eat(":") {
                    self.ty()?;
                }
                tensor_from_text(text).map_err(|error| start.error(error.message))?
            }
            _ => return Ok(None),
        };
        Ok(Some(value))
    }

    /// The pretty syntax of `tf_executor.name`.
    pub(super) fn executor_op(&mut self, name: &str, draft: &mut Draft) -> Result<()> {
        let (index, control) = (Type::from(&hlo::Type::scalar(ElementType::I32)), Type::Token);
        match name {
            "graph" | "island" => return self.graph_or_island(name == "island", draft),
            "fetch" | "yield" => return self.pretty("% :operands", draft),
            "Enter" => self.pretty(
                "% frame $frame_name (? parallel_iterations $parallel_iterations ?) (? constant ?) :end",
                draft,
            )?,
            "NextIteration.Sink" => self.pretty("[ % ] % :end", draft)?,
            _ => self.operands(draft)?,
        }
        if self.cursor.eat(":") {
            draft.results = match &self.type_list()?[..] {
                [Type::Function(signature)] => signature.results.clone(),
                [ty, ..] if name == "Switch" => vec![ty.clone(), ty.clone(), control],
                [ty, ..] if name == "Merge" => vec![ty.clone(), index, control],
                [ty, ..] if name == "NextIteration.Source" => {
                    vec![ty.clone(), Type::Token, control]
                }
                [ty, ..] if name != "NextIteration.Sink" => vec![ty.clone(), control],
                _ => Vec::new(),
            };
        } else {
            require!(name == "ControlTrigger", "unsupported op `tf_executor.{name}`");
            draft.results = vec![control];
        }
        self.optional_dictionary(&mut draft.attributes)
    }

    fn graph_or_island(&mut self, is_island: bool, draft: &mut Draft) -> Result<()> {
        self.pretty("(? ( % ) ?) :end", draft)?;
        let region = if self.cursor.eat("wraps") {
            let op = self.nested(Self::op)?;
            let end = dataflow::forward(&Vec::from_iter(op.results.clone()), 0..0, op.location);
            Region { parameters: Vec::new(), ops: vec![op, end] }
        } else {
            self.region(Vec::new())?.0
        };
        let yielded = region.ops.last().into_iter().flat_map(|end| &end.operands);
        draft.results = yielded.map(|&value| self.values.types[value as usize].clone()).collect();
        draft.results.retain(|ty| *ty != Type::Token);
        draft.results.extend(is_island.then_some(Type::Token));
        draft.regions.push(region);
        self.optional_dictionary(&mut draft.attributes)
    }

    /// The ops that a `tf_executor.graph` stands for.
    pub(super) fn flatten_graph(&mut self, mut graph: Op) -> Result<Vec<Op>> {
        let mut nodes = graph.regions.pop().unwrap_or_default().ops;
        let fetch = nodes.pop().filter(|end| &*end.name == "tf_executor.fetch");
        let missing = || Error::new("expected the graph to end with a fetch").at(graph.location);
        let fetch = fetch.ok_or_else(missing)?;
        // A back edge is written as two ops, which a token pairs.
        let sinks = nodes.extract_if(.., |op| &*op.name == "tf_executor.NextIteration.Sink");
        let sinks: rustc_hash::FxHashMap<_, _> =
            sinks.filter_map(|sink| Some((*sink.operands.first()?, sink.operands))).collect();
        for node in &mut nodes {
            if &*node.name == "tf_executor.NextIteration.Source" {
                let sink = sinks.get(&(node.results.start + 1));
                node.operands = sink.map_or(&[][..], |operands| &operands[1..]).into();
                node.name = "tf.NextIteration".into();
            } else if &*node.name == "tf_executor.ControlTrigger" {
                node.name = "tf.NoOp".into();
            }
        }
        let mut ops = dataflow::structure(nodes, &fetch.operands, &mut self.values.types)?.ops;
        let end = ops.pop().expect("a region ends with its terminator");
        ops.push(dataflow::forward(&end.operands, graph.results, fetch.location));
        Ok(ops)
    }

    /// Takes a `tf_saved_model.global_tensor`.
    pub(super) fn global_tensor(&mut self) -> Result<()> {
        let Op { attributes, location, .. } = self.op()?;
        let name = attributes.text("sym_name").map_err(|error| error.at(location))?;
        if let Some(value) = attributes.get("value") {
            self.module.variables.insert(name.into(), value.clone());
        }
        Ok(())
    }
}
