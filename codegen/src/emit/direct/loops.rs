//! Loops. What the registers hold on entry they hold again at the start of every iteration and on
//! exit, so the allocator sees straight-line code.

use std::cmp::Reverse;

use super::{Emitter, Isa};
use crate::kernel::{For, Statement, Ty, Val};

/// Registers that carried values leave free, so that any statement can be emitted.
const WORKING_REGISTERS: usize = 3;

struct Move<P> {
    to: P,
    from: P,
    size: usize,
}

impl<I: Isa> Emitter<'_, I> {
    pub(super) fn for_loop(&mut self, statement: &For) {
        let kept = if statement.rare { Vec::new() } else { self.make_room(statement) };
        self.enter(statement);
        for value in kept {
            self.in_register(value);
        }
        let bounds = self.kernel.constant(statement.start).zip(self.kernel.constant(statement.end));
        let may_be_empty = bounds.is_none_or(|(start, end)| start >= end);
        let skip = may_be_empty.then(|| I::skip(self, statement));
        self.end_statement();

        let occupants = self.registers.occupants;
        let were_stored = occupants
            .map(|value| value.is_some_and(|value| self.registers.is_stored[value.index()]));
        let top = self.asm.label();
        self.block(&statement.body);
        self.position += 1;
        if let Some(again) = statement.again {
            I::hold_back(self, statement.counter, again);
        }

        let mut moves = Vec::new();
        for (reg, value) in
            occupants.iter().enumerate().filter_map(|(reg, value)| Some((reg, (*value)?)))
        {
            let carried = statement.carried.iter().find(|carried| carried.current == value);
            let (from, size) =
                (self.anywhere(carried.map_or(value, |carried| carried.next)), self.size(value));
            moves.push(Move { to: I::register(reg, size), from, size });
        }
        for carried in
            statement.carried.iter().filter(|carried| !occupants.contains(&Some(carried.current)))
        {
            moves.push(Move {
                to: self.slot(carried.current),
                from: self.anywhere(carried.next),
                size: self.size(carried.next),
            });
        }
        self.move_at_once(moves);
        (0..occupants.len()).for_each(|reg| self.registers.free(reg));
        for (reg, value) in
            occupants.iter().enumerate().filter_map(|(reg, value)| Some((reg, (*value)?)))
        {
            self.registers.assign(reg, value);
            self.registers.is_stored[value.index()] = were_stored[reg];
        }

        if !statement.once {
            I::repeat(self, statement, top);
        }
        if let Some(skip) = skip {
            let end = self.asm.label();
            self.asm.aim_at(skip, end);
        }
        for carried in &statement.carried {
            match self.registers.home(carried.current) {
                Some(reg) => self.registers.assign(reg, carried.result),
                None => {
                    self.registers.slots[carried.result.index()] =
                        self.registers.slots[carried.current.index()];
                    self.registers.is_stored[carried.result.index()] = true;
                }
            }
        }
    }

    /// Chooses the outside values that stay in registers through an innermost loop, and evicts
    /// those that the body would otherwise evict and reload in every iteration.
    fn make_room(&mut self, statement: &For) -> Vec<Val> {
        let facts = self.liveness.facts(statement);
        let mut kept = Vec::new();
        for ty in [Ty::Index, Ty::F32] {
            let class = self.registers.class(ty);
            let in_class = |value: Val| (self.kernel.ty(value) == Ty::Index) == (ty == Ty::Index);
            let mut room = if facts.is_innermost {
                class.len().saturating_sub(self.pressure(statement, in_class))
            } else {
                0
            };
            let is_immediate =
                |value: Val| ty == Ty::Index && self.kernel.constant(value).is_some();
            let mut wanted: Vec<_> = facts
                .outside_uses
                .iter()
                .filter(|&(&value, _)| {
                    in_class(value) && !is_immediate(value) && !self.asm.holds(value)
                })
                .collect();
            wanted.sort_by_key(|&(&value, &uses)| (Reverse(uses), value));
            if wanted.len() > room {
                // One register goes to the values that are reloaded.
                wanted.truncate(room.saturating_sub(1));
                room = wanted.len();
            }
            room -= wanted.len();
            kept.extend(wanted.into_iter().map(|(&value, _)| value));
            for reg in class {
                match self.registers.occupants[reg] {
                    Some(value) if self.dies_here(value) || kept.contains(&value) => {}
                    Some(_) if room > 0 => room -= 1,
                    _ => self.evict(reg),
                }
            }
        }
        kept
    }

    /// The most values of a class, defined in the loop, that are live at once.
    fn pressure(&self, statement: &For, in_class: impl Fn(Val) -> bool) -> usize {
        let defined =
            statement.carried.iter().map(|carried| carried.current).chain([statement.counter]);
        let mut deaths: Vec<_> = defined
            .filter(|&value| in_class(value))
            .map(|value| self.liveness.death(value))
            .collect();
        let (mut position, mut most) = (self.position, deaths.len());
        for inner in &statement.body {
            position = if let Statement::For(rare) = inner {
                self.liveness.facts(rare).end
            } else {
                position + 1
            };
            deaths.retain(|&death| death > position);
            if let &Statement::Define(value) = inner
                && in_class(value)
            {
                deaths.push(self.liveness.death(value));
            }
            most = most.max(deaths.len());
        }
        most
    }

    /// Places the counter and the carried values.
    fn enter(&mut self, statement: &For) {
        let starts = statement
            .carried
            .iter()
            .map(|carried| (carried.current, carried.initial, Some(carried.next)));
        let starts: Vec<_> = starts.chain([(statement.counter, statement.start, None)]).collect();
        let mut in_registers = [0, 0];
        for (number, &(value, initial, next)) in starts.iter().enumerate() {
            let (ty, size) = (self.kernel.ty(value), self.size(value));
            let is_read_again = initial == statement.end
                || starts[number + 1..].iter().any(|later| later.1 == initial);
            let source = self.anywhere(initial);
            let source_reg = self.registers.home(initial);
            let count = &mut in_registers[usize::from(ty == Ty::Index)];
            *count += 1;
            if next.is_some()
                && *count + WORKING_REGISTERS + usize::from(ty == Ty::Index)
                    > self.registers.class(ty).len()
            {
                let slot = self.slot(value);
                self.copy(slot, source, size);
                self.registers.is_stored[value.index()] = true;
            } else if is_read_again || self.take_over(value, initial).is_none() {
                let register = self.fresh(value);
                self.copy(register, source, size);
            }
            if let Some(reg) =
                source_reg.filter(|&reg| self.registers.occupants[reg] == Some(initial))
            {
                self.registers.unlock(reg);
                if self.dies_here(initial) && !is_read_again {
                    self.registers.free(reg);
                }
            }
            if let Some(next) = next {
                self.registers.hints[next.index()] =
                    self.registers.home(value).map(|reg| reg as u8);
            }
        }
    }

    /// Makes moves as if all were read before any is written.
    fn move_at_once(&mut self, mut moves: Vec<Move<I::Place>>) {
        let same = I::overlap;
        moves.retain(|pending| pending.to != pending.from);
        while !moves.is_empty() {
            let ready =
                moves.iter().position(|one| !moves.iter().any(|other| same(other.from, one.to)));
            if let Some(ready) = ready {
                let Move { to, from, size } = moves.swap_remove(ready);
                self.copy(to, from, size);
                continue;
            }
            let Move { from, size, .. } = moves[0];
            let aside = I::stack(self.registers.new_slot(size));
            self.copy(aside, from, size);
            moves
                .iter_mut()
                .filter(|pending| same(pending.from, from))
                .for_each(|pending| pending.from = aside);
        }
    }
}
