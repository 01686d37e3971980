//! `NAME_measure`: checks the values of the open sizes, and works out the shapes and the memory.
//!
//! Compiled code computes with sizes unchecked, so every call goes through this first.

use cranelift::module::{FuncId, Linkage};
use cranelift::prelude::{InstBuilder, IntCC, Value, types};
use hlo::dim::{Arithmetic, Evaluated};
use hlo::{Dim, Result, Shape, Symbol, Type};
use runtime::abi::Status;
use runtime::object::Formulas;
use runtime::object::interface::suffix;

use super::builder::{Body, Functions, WORD};

pub struct Measure<'f> {
    formulas: &'f Formulas,
    function: FuncId,
}

/// What a call has found for its sizes.
pub struct Measured<'f> {
    formulas: &'f Formulas,
    words: Value,
}

fn tensors(formulas: &Formulas) -> impl Iterator<Item = &Shape> {
    formulas.sizing.arguments.iter().chain(&formulas.results)
}

/// The members of the header's `NAME_shapes`.
fn words(formulas: &Formulas) -> Vec<Dim> {
    [formulas.scratch_bytes].into_iter().chain(tensors(formulas).flat_map(Shape::extent)).collect()
}

impl<'f> Measure<'f> {
    pub fn define(functions: &mut Functions, formulas: &'f Formulas) -> Result<Self> {
        let function = functions.define(".measure", Linkage::Local, |b, [sizes, shapes]| {
            let mut checked = Checked::new(b, formulas, sizes);
            let known = &mut Evaluated::default();
            for condition in &formulas.sizing.conditions {
                let most = if condition.is_exact { 0 } else { i64::MAX as usize };
                checked.at_most(condition.slack, most, known);
            }
            for extent in formulas.extents.iter().copied().chain(tensors(formulas).map(Shape::len))
            {
                checked.at_most(extent, Type::MAX_ELEMENTS, known);
            }
            let words = words(formulas).into_iter();
            let words =
                Vec::from_iter(words.map(|word| checked.at_most(word, i64::MAX as usize, known)));
            let is_bad = checked.is_bad;
            let is_good = b.f.ins().icmp_imm_s(IntCC::Equal, is_bad, 0);
            b.require(is_good, |b| b.status(Status::BadSizes as i32));
            words.into_iter().zip(0..).for_each(|(word, n)| b.store(shapes, WORD * n, word));
            b.status(Status::Ok as i32)
        })?;
        // Calls use the local one, since another library can take an exported symbol's place.
        functions
            .define(suffix::MEASURE, Linkage::Export, |b, both: [_; 2]| b.call(function, &both))?;
        Ok(Self { formulas, function })
    }

    /// Makes the function that is being built return unless the sizes are good, and fit its memory.
    pub fn require(&self, b: &mut Body, sizes: Value, scratch_bytes: Value) -> Measured<'f> {
        let formulas = self.formulas;
        let measured = Measured { formulas, words: b.on_stack(WORD * words(formulas).len()) };
        let status = b.call(self.function, &[sizes, measured.words]);
        let is_good = b.f.ins().icmp_imm_s(IntCC::Equal, status, Status::Ok as i64);
        b.require(is_good, |_| status);
        let needed = measured.scratch_bytes(b);
        let fits = b.f.ins().icmp(IntCC::UnsignedLessThanOrEqual, needed, scratch_bytes);
        b.require(fits, |b| b.status(Status::BadSizes as i32));
        measured
    }
}

impl Measured<'_> {
    pub fn scratch_bytes(&self, b: &mut Body) -> Value {
        b.load(self.words, 0)
    }

    pub fn argument_bytes(&self, b: &mut Body, number: usize) -> Value {
        let arguments = &self.formulas.sizing.arguments;
        let before: usize = arguments[..number].iter().map(|shape| 1 + shape.rank()).sum();
        let length = b.load(self.words, WORD * (1 + before));
        b.f.ins().imul_imm_s(length, arguments[number].element.real().bytes() as i64)
    }
}

/// Arithmetic that never traps, and notes whether anything went wrong.
struct Checked<'c, 'b> {
    b: &'c mut Body<'b>,
    /// By their numbers.
    symbols: Vec<Option<Value>>,
    is_bad: Value,
}

impl<'c, 'b> Checked<'c, 'b> {
    fn new(b: &'c mut Body<'b>, formulas: &Formulas, sizes: Value) -> Self {
        let is_bad = b.f.ins().iconst(types::I8, 0);
        let mut checked = Self { b, symbols: vec![None; formulas.sizing.symbol_count()], is_bad };
        for (position, symbol) in formulas.symbols().into_iter().enumerate() {
            let value = checked.b.load(sizes, WORD * position);
            checked.refuse(value, IntCC::UnsignedLessThan, symbol.least);
            checked.refuse(value, IntCC::UnsignedGreaterThan, symbol.greatest);
            checked.symbols[symbol.number] = Some(value);
        }
        checked
    }

    fn note(&mut self, (value, is_bad): (Value, Value)) -> Value {
        self.is_bad = self.b.f.ins().bor(self.is_bad, is_bad);
        value
    }

    fn refuse(&mut self, value: Value, comparison: IntCC, bound: usize) -> Value {
        let is_bad = self.b.f.ins().icmp_imm_s(comparison, value, bound as i64);
        self.note((value, is_bad))
    }

    /// The value of a size, which must be in `0..=most`.
    fn at_most(&mut self, size: Dim, most: usize, known: &mut Evaluated<Value>) -> Value {
        let value = size.evaluate(self, known);
        self.refuse(value, IntCC::UnsignedGreaterThan, most)
    }
}

impl Arithmetic for Checked<'_, '_> {
    type Number = Value;

    fn number(&mut self, number: i64) -> Value {
        self.b.f.ins().iconst(types::I64, number)
    }

    fn symbol(&mut self, symbol: &Symbol) -> Value {
        self.symbols[symbol.number].expect("the arguments have each symbol")
    }

    fn add(&mut self, a: Value, b: Value) -> Value {
        let sum = self.b.f.ins().sadd_overflow(a, b);
        self.note(sum)
    }

    fn multiply(&mut self, a: Value, b: Value) -> Value {
        let product = self.b.f.ins().smul_overflow(a, b);
        self.note(product)
    }

    fn max(&mut self, a: Value, b: Value) -> Value {
        self.b.f.ins().smax(a, b)
    }

    fn divide(&mut self, a: Value, b: Value, _: [Dim; 2]) -> Value {
        // For bad sizes the divisor may be anything.
        let one = self.number(1);
        let b = self.max(b, one);
        let f = &mut self.b.f;
        let (quotient, rest) = (f.ins().sdiv(a, b), f.ins().srem(a, b));
        let borrow = f.ins().sshr_imm_s(rest, 63);
        f.ins().iadd(quotient, borrow)
    }
}
