//! The one copy of each open size. Sizes are known by their structure and never freed, so loading
//! a model again adds none. Readers take no lock.

use std::cell::Cell;
use std::hash::BuildHasher;
use std::sync::OnceLock;

use rustc_hash::FxBuildHasher;

use super::polynomial::Polynomial;
use super::{Dim, Symbol, bounds};

/// All but a sum are atoms, of which sums are made.
#[derive(PartialEq, Eq, Hash)]
pub enum Form {
    Symbol(Symbol),
    /// Rounded down. A divisor below 1 counts as 1.
    Quotient(Dim, Dim),
    /// The greater of this and zero.
    Positive(Dim),
    /// A product that is too large to be multiplied out.
    Product(Dim, Dim),
    Sum(Polynomial),
    /// A size from data, and its greatest value.
    Found(Symbol, Dim),
    /// A size that is not negative, and a bound for it that its formula does not show.
    Bounded(Dim, Dim),
    /// The counter of a loop in a kernel, by its number, and its greatest value.
    Counter(usize, Dim),
}

pub struct Node {
    pub form: Form,
    pub hint: i64,
    pub depth: usize,
    /// Whether it is a sum whose constant is too large to be an offset.
    pub has_constant: bool,
    /// Of the forms within it.
    pub symbols: Vec<Dim>,
    /// Orders atoms by their structure alone, since the order of their making varies with threads.
    pub rank: (usize, usize, u64),
    bounds: OnceLock<(i64, i64)>,
    /// The nodes form trees, in which a hash is a path.
    hash: u64,
    children: [OnceLock<usize>; 4],
}

static NODES: boxcar::Vec<Node> = boxcar::Vec::new();
static ROOTS: [OnceLock<usize>; 1024] = [const { OnceLock::new() }; _];

pub fn node(number: usize) -> &'static Node {
    &NODES[number]
}

pub fn intern(form: Form) -> Dim {
    let hash = FxBuildHasher.hash_one(&form);
    let (mut path, mut link) = (hash >> 10, &ROOTS[hash as usize % ROOTS.len()]);
    let is_same =
        |number: usize, form: &Form| node(number).hash == hash && node(number).form == *form;
    while let Some(&number) = link.get() {
        if is_same(number, &form) {
            return Dim::of_node(number);
        }
        (link, path) = (&node(number).children[path as usize % 4], path >> 2);
    }
    // Another thread may have got ahead, with this form or another.
    let new = NODES.push(Node::new(form, hash));
    loop {
        let number = *link.get_or_init(|| new);
        if is_same(number, &node(new).form) {
            return Dim::of_node(number);
        }
        (link, path) = (&node(number).children[path as usize % 4], path >> 2);
    }
}

/// The result of an operation on two sizes. A kernel asks for the same few again and again.
pub fn remembered(operation: u8, operands: [Dim; 2], work: impl FnOnce() -> [Dim; 2]) -> [Dim; 2] {
    const ENTRIES: usize = 4096;
    type Entry = Option<((u8, [Dim; 2]), [Dim; 2])>;
    thread_local!(static LATEST: Box<[Cell<Entry>]> = vec![Cell::new(None); ENTRIES].into());
    let key = (operation, operands);
    let place = (FxBuildHasher.hash_one(key) as usize) % ENTRIES;
    if let Some((_, result)) = LATEST.with(|all| all[place].get()).filter(|entry| entry.0 == key) {
        return result;
    }
    let result = work();
    LATEST.with(|all| all[place].set(Some((key, result))));
    result
}

impl Node {
    fn new(form: Form, own_hash: u64) -> Self {
        let key = |dim: Dim| (dim.node().map(|node| node.rank.2), dim.apart().1);
        let hash = FxBuildHasher;
        let (parts, hint, key) = match form {
            Form::Symbol(ref symbol) => (Vec::new(), symbol.hint as i64, hash.hash_one(symbol)),
            Form::Quotient(a, b) => {
                let hint = a.signed_hint().div_euclid(b.signed_hint().max(1));
                (vec![a, b], hint, hash.hash_one((1, key(a), key(b))))
            }
            Form::Found(ref symbol, last) => {
                (vec![last], symbol.hint as i64, hash.hash_one((symbol, key(last))))
            }
            Form::Bounded(a, last) => {
                (vec![a, last], a.signed_hint(), hash.hash_one((5, key(a), key(last))))
            }
            Form::Counter(number, last) => (vec![last], 0, hash.hash_one((4, number, key(last)))),
            Form::Positive(a) => (vec![a], a.signed_hint().max(0), hash.hash_one((2, key(a)))),
            Form::Product(a, b) => {
                let hint = a.signed_hint().saturating_mul(b.signed_hint());
                (vec![a, b], hint, hash.hash_one((3, key(a), key(b))))
            }
            Form::Sum(ref sum) => {
                let keys = sum.terms.iter().fold(0, |so_far, (atoms, factor)| {
                    let start = hash.hash_one((so_far, factor));
                    atoms.iter().fold(start, |so_far, &atom| hash.hash_one((so_far, key(atom))))
                });
                (sum.atoms().collect(), sum.hint(), keys)
            }
        };
        let mut symbols = Vec::new();
        for (part, node) in parts.iter().filter_map(|part| Some((part.apart().0, part.node()?))) {
            symbols.extend(node.symbols.iter().copied().chain(part.as_symbol().map(|_| part)));
        }
        symbols.sort_unstable_by_key(|symbol: &Dim| symbol.node().map(|node| node.rank));
        symbols.dedup();
        let depth = 1 + parts.iter().map(|part| part.depth()).max().unwrap_or(0);
        let number = if let Form::Symbol(symbol) | Form::Found(symbol, _) = &form {
            symbol.number
        } else {
            0
        };
        let (rank, bounds, children) = ((depth, number, key), OnceLock::new(), Default::default());
        let has_constant =
            matches!(&form, Form::Sum(sum) if sum.terms.iter().any(|term| term.0.is_empty()));
        Self { form, hash: own_hash, has_constant, hint, depth, symbols, rank, bounds, children }
    }

    pub fn bounds(&self) -> (i64, i64) {
        // They are worked out before the cell is taken, so that a fork finds no cell half set.
        self.bounds.get().copied().unwrap_or_else(|| {
            let bounds = bounds::of(&self.form);
            *self.bounds.get_or_init(|| bounds)
        })
    }
}
