//! When each value is used, for the register allocator.
//!
//! Statements are numbered from 1 in order, and the end of a loop takes a number too. A value that
//! is used in a loop and defined outside it lives until that loop ends.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::kernel::{Block, For, Inst, Kernel, Statement, Val};

#[derive(Default)]
pub struct LoopFacts {
    /// Whether the loop holds no other, rare ones aside.
    pub is_innermost: bool,
    /// How often the body itself uses each value from outside.
    pub outside_uses: FxHashMap<Val, u32>,
    outliving: Vec<Val>,
    pub end: u32,
}

pub struct Liveness {
    uses: Vec<SmallVec<[u32; 4]>>,
    deaths: Vec<u32>,
    depths: Vec<u8>,
    /// How often each value is the mask of a select.
    selections: Vec<u32>,
    /// By the loop's counter.
    loops: FxHashMap<Val, LoopFacts>,
    open: Vec<LoopFacts>,
    position: u32,
}

impl Liveness {
    pub fn new(kernel: &Kernel) -> Self {
        let count = kernel.value_count();
        let mut liveness = Self {
            uses: vec![SmallVec::new(); count],
            deaths: vec![0; count],
            depths: vec![0; count],
            selections: vec![0; count],
            loops: FxHashMap::default(),
            open: Vec::new(),
            position: 0,
        };
        liveness.scan(kernel, &kernel.body);
        liveness
    }

    /// The last statement that needs `value`.
    pub fn death(&self, value: Val) -> u32 {
        self.deaths[value.index()]
    }

    pub fn only_selects(&self, value: Val) -> bool {
        self.uses[value.index()].len() == self.selections[value.index()] as usize
    }

    pub fn next_use(&self, value: Val, position: u32) -> u32 {
        let uses = &self.uses[value.index()];
        uses.get(uses.partition_point(|&at| at < position)).copied().unwrap_or(self.death(value))
    }

    pub fn facts(&self, statement: &For) -> &LoopFacts {
        &self.loops[&statement.counter]
    }

    fn scan(&mut self, kernel: &Kernel, block: &Block) {
        for statement in block {
            self.position += 1;
            match statement {
                Statement::For(statement) => self.scan_loop(kernel, statement),
                _ => statement
                    .operands(kernel)
                    .into_iter()
                    .for_each(|operand| self.note_use(operand)),
            }
            if let Statement::Define(value) = statement {
                self.note_definition(*value);
                if let Inst::Select(mask, ..) = kernel.inst(*value) {
                    self.selections[mask.index()] += 1;
                }
            }
        }
    }

    fn scan_loop(&mut self, kernel: &Kernel, statement: &For) {
        statement.carried.iter().for_each(|carried| self.note_use(carried.initial));
        self.note_use(statement.start);
        self.note_use(statement.end);
        if let Some(outer) = self.open.last_mut() {
            outer.is_innermost &= statement.rare;
        }
        self.open.push(LoopFacts { is_innermost: true, ..LoopFacts::default() });
        self.note_definition(statement.counter);
        for carried in &statement.carried {
            self.note_definition(carried.current);
            // Even if the body never reads it, it is the result of a loop that does not run.
            self.deaths[carried.current.index()] = self.position + 1;
        }
        self.scan(kernel, &statement.body);

        self.position += 1;
        statement.carried.iter().for_each(|carried| self.note_use(carried.next));
        statement.again.into_iter().chain([statement.counter]).for_each(|x| self.note_use(x));
        if kernel.constant(statement.end).is_none() {
            self.note_use(statement.end);
        }
        let facts = LoopFacts { end: self.position, ..self.open.pop().expect("the loop is open") };
        facts.outliving.iter().for_each(|value| self.deaths[value.index()] = self.position);
        self.loops.insert(statement.counter, facts);
        statement.carried.iter().for_each(|carried| self.note_definition(carried.result));
    }

    fn note_definition(&mut self, value: Val) {
        self.depths[value.index()] = self.open.len() as u8;
    }

    fn note_use(&mut self, value: Val) {
        self.uses[value.index()].push(self.position);
        self.deaths[value.index()] = self.position;
        if let Some(outermost) = self.open.get_mut(usize::from(self.depths[value.index()])) {
            outermost.outliving.push(value);
            let innermost = self.open.last_mut().expect("a loop is open");
            *innermost.outside_uses.entry(value).or_default() += 1;
        }
    }
}
