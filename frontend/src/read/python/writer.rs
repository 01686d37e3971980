//! The text of one `tfr.func`, and the values in it.

use std::collections::BTreeMap;
use std::fmt;

use hlo::Result;

use super::Composite;
use super::lines::Token;
use crate::source::{Attribute, Port, Setting, Vocabulary, spelled};

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Tensor,
    List,
    Shape,
    Attribute,
    Bool,
    Integer,
    Float,
}

impl Kind {
    pub fn of_port(port: &Port) -> Self {
        if port.count.is_some() { Self::List } else { Self::Tensor }
    }

    pub fn of_setting(setting: &Setting) -> Self {
        match &*setting.kind {
            "bool" => Self::Bool,
            "int" => Self::Integer,
            "float" => Self::Float,
            _ => Self::Attribute,
        }
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Tensor => "a tensor",
            Self::List => "a list of tensors",
            Self::Shape => "a shape",
            Self::Attribute => "a string, type or list",
            Self::Bool => "a boolean",
            Self::Integer => "an integer",
            Self::Float => "a float",
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Tensor => "!tfr.tensor",
            Self::List => "!tfr.tensor_list",
            Self::Shape => "!shape.shape",
            Self::Attribute => "!tfr.attr",
            Self::Bool => "i1",
            Self::Integer => "i64",
            Self::Float => "f32",
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Value {
    number: usize,
    pub kind: Kind,
}

impl Value {
    /// The one that is made so many after it.
    pub fn later(self, count: usize, kind: Kind) -> Self {
        Self { number: self.number + count, kind }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "%{}", self.number)
    }
}

pub fn joined<T: ToString>(items: impl IntoIterator<Item = T>) -> String {
    Vec::from_iter(items.into_iter().map(|item| item.to_string())).join(", ")
}

pub fn kinds(values: &[Value]) -> String {
    joined(values.iter().map(|value| value.kind))
}

/// `tf__my_op` for `MyOp`.
pub fn symbol(op: &str) -> String {
    let letter =
        |c: char| c.is_ascii_uppercase().then_some('_').into_iter().chain([c.to_ascii_lowercase()]);
    "tf_".chars().chain(op.chars().flat_map(letter)).collect()
}

pub struct Writer<'c, 't> {
    pub composites: &'c [Composite<'t>],
    pub own: &'c Composite<'t>,
    /// The name of the function that is translated: the composite's own, or its gradient.
    pub function: Token<'t>,
    /// Only in a gradient.
    pub operation: Option<super::gradients::Operation<'t>>,
    pub vocabulary: &'c dyn Vocabulary,
    pub variables: BTreeMap<&'t str, Value>,
    /// Of the region being written.
    pub lines: Vec<String>,
    pub depth: usize,
    values: usize,
}

impl<'c, 't> Writer<'c, 't> {
    pub fn new(
        composites: &'c [Composite<'t>],
        own: &'c Composite<'t>,
        vocabulary: &'c dyn Vocabulary,
    ) -> Self {
        Self {
            composites,
            own,
            function: own.function,
            operation: None,
            vocabulary,
            variables: BTreeMap::new(),
            lines: Vec::new(),
            depth: 1,
            values: 0,
        }
    }

    pub fn value(&mut self, kind: Kind) -> Value {
        self.values += 1;
        Value { number: self.values - 1, kind }
    }

    /// Statements after an early return are written once for each way to reach them.
    pub fn check_size(&self) -> Result<()> {
        const MOST_VALUES: usize = 100_000;
        match self.depth > crate::limits::NESTING || self.values > MOST_VALUES {
            true => {
                Err(self.function.error("this function exceeds the limits on size and nesting"))
            }
            false => Ok(()),
        }
    }

    pub fn line(&mut self, text: impl fmt::Display) {
        self.lines.push(format!("{:1$}{text}\n", "", 2 * self.depth));
    }

    pub fn ops(&mut self, kinds: &[Kind], text: impl fmt::Display) -> Vec<Value> {
        let results: Vec<_> = kinds.iter().map(|&kind| self.value(kind)).collect();
        self.line(format!(
            "{}{}{text}",
            joined(&results),
            if kinds.is_empty() { "" } else { " = " }
        ));
        results
    }

    pub fn op(&mut self, kind: Kind, text: impl fmt::Display) -> Value {
        self.ops(&[kind], text)[0]
    }

    /// An op whose operands are in brackets, with a full signature.
    pub fn call(&mut self, head: &str, operands: &[Value], results: &[Kind]) -> Vec<Value> {
        self.ops(
            results,
            format!(
                "{head}({}) : ({}) -> ({})",
                joined(operands),
                kinds(operands),
                joined(results)
            ),
        )
    }

    pub fn constant(&mut self, value: &Attribute) -> Value {
        let text = spelled(value);
        match value {
            Attribute::Bool(_) => self.op(Kind::Bool, format!("arith.constant {text}")),
            Attribute::Integer(_) => self.op(Kind::Integer, format!("arith.constant {text} : i64")),
            Attribute::Float(_) => self.op(Kind::Float, format!("arith.constant {text}")),
            _ => self.op(Kind::Attribute, format!("tfr.constant {text} -> !tfr.attr")),
        }
    }

    /// An integer as the type `index`, which only the op that it is made for may use.
    pub fn index(&mut self, integer: Value) -> Value {
        self.op(Kind::Integer, format!("arith.index_cast {integer} : i64 to index"))
    }

    pub fn integer(&mut self, index: Value) -> Value {
        self.op(Kind::Integer, format!("arith.index_cast {index} : index to i64"))
    }

    /// An attribute serves as a constant tensor, and a list of tensors as their stack.
    pub fn convert(&mut self, value: Value, kind: Kind, at: Token) -> Result<Value> {
        Ok(match (value.kind, kind) {
            (from, to) if from == to => value,
            (Kind::List, Kind::Tensor) => {
                let axis = self.constant(&Attribute::Integer(0));
                self.call("tfr.call @tf__pack", &[value, axis], &[kind])[0]
            }
            (_, Kind::Tensor) => self.call("\"tfr.constant_tensor\"", &[value], &[kind])[0],
            (Kind::Integer, Kind::Float) => {
                self.op(kind, format!("arith.sitofp {value} : i64 to f32"))
            }
            (Kind::Shape, Kind::Attribute) => value,
            (from, to) => {
                return Err(at.error(format!(
                    "expected {}, found {}",
                    to.description(),
                    from.description()
                )));
            }
        })
    }
}
