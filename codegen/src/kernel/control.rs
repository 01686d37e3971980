//! Loops, branches and calls, and the order of statements within a block.

use std::collections::VecDeque;

use hlo::Dim;
use indices::Terms;
use rustc_hash::FxHashSet;

use super::builder::Scope;
use super::{
    Binary, Block, Callee, Carried, Cast, For, Index, Inst, KernelBuilder, Statement, Switch, Ty,
    Val, While,
};

/// A control statement whose block is being filled.
#[must_use]
pub struct OpenLoop {
    pub counter: Index,
    pub current: Vec<Val>,
    statement: For,
}

#[must_use]
pub struct OpenWhile {
    pub current: Vec<Val>,
    initial: Vec<Val>,
    head: Option<(usize, Val)>,
}

impl KernelBuilder {
    fn open(&mut self, is_branch: bool) {
        let depth = self.scopes.len();
        let floor = if is_branch { depth } else { self.scopes[depth - 1].floor };
        self.scopes.push(Scope { id: self.scope_count, block: Vec::new(), floor });
        self.scope_count += 1;
    }

    fn close(&mut self) -> Block {
        self.scopes.pop().expect("a scope is open").block
    }

    fn bind(&mut self, ty: Ty) -> Val {
        self.declare(Inst::Bound, ty, self.scopes.len() - 1)
    }

    fn bind_like(&mut self, values: &[Val]) -> Vec<Val> {
        values.iter().map(|&value| self.bind(self.ty(value))).collect()
    }

    /// Gives masks the widths of their counterparts in `like`.
    fn conform(&mut self, values: &[Val], like: &[Val]) -> Vec<Val> {
        let conform = |(&value, &like): (&Val, &Val)| match self.ty(like) {
            Ty::Mask32 => self.cast(Cast::Narrow, value, Ty::Mask32),
            Ty::Mask64 => self.cast(Cast::SignExtend, value, Ty::Mask64),
            ty => {
                debug_assert_eq!(ty, self.ty(value));
                value
            }
        };
        values.iter().zip(like).map(conform).collect()
    }

    /// Closes a loop's scope and returns its block, its carried values and their results.
    fn carry(
        &mut self,
        initial: &[Val],
        current: &[Val],
        next: &[Val],
    ) -> (Block, Vec<Carried>, Vec<Val>) {
        let next = self.conform(next, initial);
        let block = self.close();
        let results = self.bind_like(initial);
        let carried = (0..initial.len())
            .map(|i| Carried {
                initial: initial[i],
                current: current[i],
                next: next[i],
                result: results[i],
            })
            .collect();
        (block, carried, results)
    }

    /// Starts a loop over `start..end`. What does not depend on it rises out of it, and so may be
    /// computed even if the loop is empty.
    pub fn open_loop(&mut self, start: &Index, end: &Index, initial: &[Val]) -> OpenLoop {
        self.open_for(start, end, initial, false)
    }

    /// Starts a loop over `0..count` that nothing rises out of.
    pub fn open_guarded_loop(&mut self, count: Dim, initial: &[Val]) -> OpenLoop {
        self.open_for(&Index::zero(), &count.into(), initial, true)
    }

    /// Starts a block that runs if `flag`, which is 0 or 1, is set. Nothing rises out of it.
    pub fn open_if(&mut self, flag: Val, initial: &[Val], rare: bool) -> OpenLoop {
        let end = self.bounded(flag, Dim::ZERO, Dim::ONE);
        let mut open = self.open_for(&Index::zero(), &end, initial, true);
        (open.statement.rare, open.statement.once) = (rare, true);
        open
    }

    /// Starts a block that runs if any index `value` lies in `0..len`. Its counter is then that value.
    pub fn open_if_below(&mut self, value: Val, len: Dim) -> OpenLoop {
        // A negative value counts as a large one.
        let value = self.with_size(Binary::MinUnsigned, value, len);
        let value = self.bounded(value, Dim::ZERO, len);
        let mut open = self.open_for(&value, &len.into(), &[], true);
        open.statement.once = true;
        open
    }

    /// As [`Self::open_if`], for a size that is not negative: the block runs unless that is zero.
    pub fn open_unless_zero(&mut self, size: Dim, initial: &[Val]) -> OpenLoop {
        let size = self.size(size);
        let flag = self.with_constant(Binary::MinSigned, size, 1);
        self.open_if(flag, initial, false)
    }

    fn open_for(
        &mut self,
        start: &Index,
        end: &Index,
        initial: &[Val],
        is_branch: bool,
    ) -> OpenLoop {
        let (least, greatest) = (self.range(start).0, self.range(end).1 - 1);
        let (start, end) = (self.evaluate(start), self.evaluate(end));
        self.open(is_branch);
        let counter = self.bind(Ty::Index);
        let carried = initial
            .iter()
            .map(|&v| Carried { initial: v, current: v, next: v, result: v })
            .collect();
        OpenLoop {
            counter: self.bounded(
                counter,
                least,
                if greatest.is_below(least) { least } else { greatest },
            ),
            current: self.bind_like(initial),
            statement: For {
                counter,
                start,
                end,
                carried,
                body: Vec::new(),
                rare: false,
                once: false,
                again: None,
            },
        }
    }

    pub fn close_loop(&mut self, open: OpenLoop, next: &[Val]) -> Vec<Val> {
        let initial: Vec<_> =
            open.statement.carried.iter().map(|carried| carried.initial).collect();
        let (body, carried, results) = self.carry(&initial, &open.current, next);
        self.push(Statement::For(Box::new(For { body, carried, ..open.statement })));
        results
    }

    /// Ends the block of [`Self::open_if`], which runs again as long as `flag` is set.
    pub fn close_repeating(&mut self, mut open: OpenLoop, next: &[Val], flag: Val) -> Vec<Val> {
        (open.statement.again, open.statement.once) = (Some(flag), false);
        self.close_loop(open, next)
    }

    /// Starts a while loop: its head follows, then [`Self::continue_if`], then its body.
    pub fn open_while(&mut self, initial: &[Val]) -> OpenWhile {
        self.open(false);
        OpenWhile { current: self.bind_like(initial), initial: initial.to_vec(), head: None }
    }

    pub fn continue_if(&mut self, open: &mut OpenWhile, condition: Val) {
        open.head = Some((self.scopes[self.scopes.len() - 1].block.len(), condition));
    }

    pub fn close_while(&mut self, open: OpenWhile, next: &[Val]) -> Vec<Val> {
        let (head_length, condition) = open.head.expect("the head has ended");
        let (mut head, carried, results) = self.carry(&open.initial, &open.current, next);
        let body = head.split_off(head_length);
        self.push(Statement::While(Box::new(While { carried, head, condition, body })));
        results
    }

    pub fn open_branch(&mut self) {
        self.open(true);
    }

    /// Ends a branch, and adds it to those before it.
    pub fn close_branch(&mut self, branches: &mut Vec<(Block, Vec<Val>)>, values: &[Val]) {
        let values = self.conform(values, branches.first().map_or(values, |(_, first)| first));
        branches.push((self.close(), values));
    }

    pub fn switch(&mut self, selector: Val, branches: Vec<(Block, Vec<Val>)>) -> Vec<Val> {
        let results = self.bind_like(&branches[0].1);
        self.push(Statement::Switch(Box::new(Switch {
            selector,
            branches,
            results: results.clone(),
        })));
        results
    }

    pub fn call(&mut self, callee: Callee, arguments: Vec<Val>) {
        self.push(Statement::Call(callee, arguments));
    }

    /// The position of the next statement, for [`Self::interleave`].
    pub fn mark(&self) -> usize {
        self.scopes[self.scopes.len() - 1].block.len()
    }

    /// Merges the runs of statements that start at `marks`, taking one from each in turn. Long
    /// chains of dependent ops fill the processor's scheduler unless independent ones lie between.
    /// No run may touch memory that another writes.
    pub fn interleave(&mut self, marks: &[usize]) {
        let depth = self.scopes.len() - 1;
        let block = &mut self.scopes[depth].block;
        if block[marks[0]..].iter().any(|statement| !statement.blocks().is_empty()) {
            return;
        }
        let defined = |statement: &Statement| {
            if let Statement::Define(v) = statement { Some(*v) } else { None }
        };
        let mut pending: FxHashSet<_> = block[marks[0]..].iter().filter_map(defined).collect();
        let mut runs: Vec<_> =
            marks.iter().rev().map(|&mark| VecDeque::from(block.split_off(mark))).collect();
        while runs.iter().any(|run| !run.is_empty()) {
            for run in runs.iter_mut().rev() {
                let is_ready = |statement: &mut Statement| {
                    !statement.operands(&self.kernel).iter().any(|x| pending.contains(x))
                };
                if let Some(statement) = run.pop_front_if(is_ready) {
                    if let Some(value) = defined(&statement) {
                        pending.remove(&value);
                    }
                    block.push(statement);
                }
            }
        }
    }
}
