//! Finds the most general sizes for which a function can be built, by building it again after each
//! doubt: symbols are made equal, bounded or multiples, and only as a last resort fixed.

use super::{Condition, Sizing, Solution, conditions};
use crate::error::Stated;
use crate::ops::Check;
use crate::{Dim, Doubt, Error, Function, Location, Result, Shape, Symbol, Type};

/// A U-Net of twelve levels needs no greater multiple.
const MOST_MULTIPLE: i64 = 4096;
/// So many arguments of one shape are taken to be of a kind that others may be of too.
const LEAST_ALIKE: usize = 4;
/// After so many attempts for each symbol, all are fixed.
const MOST_ATTEMPTS: usize = 24;

/// Symbols that had to be given their values, and why.
#[derive(Clone, Debug)]
pub struct Forced {
    pub symbols: Vec<String>,
    pub reason: Error,
}

struct Unknown {
    declared: Symbol,
    /// With its bounds so far, unless it has become a number or a size in the others.
    symbol: Option<Symbol>,
    value: Dim,
    bounded_at: [Location; 2],
}

pub struct Unknowns {
    declared: Sizing,
    /// By the symbols' numbers.
    unknowns: Vec<Unknown>,
    /// The values that must stay possible.
    example: Option<Vec<usize>>,
    pub forced: Vec<Forced>,
    /// Whether sizes were ruled out that the source might take: an open size may be 1, and broadcast.
    pub assumes: bool,
}

impl Unknowns {
    /// The symbols are numbered from zero. Forced ones take their values from `example`, or else their hints.
    pub fn new(declared: Sizing, example: Option<&[Type]>) -> Result<Self> {
        let solve = |types: &[Type]| {
            let mut solution = Solution::default();
            declared.solve(types.iter(), &mut solution).map(|()| solution.symbols)
        };
        let example = example.map(solve).transpose()?;
        let unknown = |symbol: &Symbol| Unknown {
            declared: symbol.clone(),
            symbol: Some(symbol.clone()),
            value: Dim::symbol(symbol.clone()),
            bounded_at: Default::default(),
        };
        let mut unknowns = Vec::from_iter(declared.symbols().map(unknown));
        unknowns.sort_by_key(|unknown| unknown.declared.number);
        Ok(Self { declared, unknowns, example, forced: Vec::new(), assumes: false })
    }

    fn declared_with(&self, value: impl Fn(&Unknown) -> Dim) -> Vec<Shape> {
        let size = |size: &Dim| size.substituted(&|symbol| value(&self.unknowns[symbol.number]));
        let shape = |shape: &Shape| Shape {
            element: shape.element,
            dims: shape.dims.iter().map(size).collect(),
        };
        self.declared.arguments.iter().map(shape).collect()
    }

    /// The shapes of the arguments, with all that has been learned.
    pub fn shapes(&self) -> Vec<Shape> {
        self.declared_with(|unknown| unknown.value)
    }

    fn open(&self) -> impl Iterator<Item = &Symbol> {
        self.unknowns.iter().filter_map(|unknown| unknown.symbol.as_ref())
    }

    /// Repeats `attempt` until it gives something, or fails with no size left open. It builds a
    /// function for [`Self::shapes`], and gives nothing if [`Self::sizing`] does.
    pub fn settle<T>(
        &mut self,
        mut attempt: impl FnMut(&mut Self) -> Result<Option<T>>,
    ) -> Result<T> {
        for left in (0..=MOST_ATTEMPTS * self.unknowns.len()).rev() {
            let error = match attempt(self) {
                Ok(Some(result)) => return Ok(result),
                Err(error) if self.open().next().is_none() => return Err(self.explained(error)),
                Err(error) if error.is_about_data() => return Err(error),
                Ok(None) if left > 1 => continue,
                Ok(None) => Error::new("the sizes have too many constraints"),
                Err(error) => error,
            };
            if left > 1 && self.learn(&error.stated) {
                continue;
            }
            self.assumes = true;
            match error.doubt.filter(|_| left > 1) {
                Some(Doubt::Equal(a, b)) if self.make_zero(a - b, error.location) => {
                    self.merge_alike(a - b)
                }
                Some(Doubt::Equal(a, b)) if self.rule_out_zeros(a - b, error.location) => {}
                Some(Doubt::Equal(a, b)) => self.force_for(a - b, error),
                Some(Doubt::Number(size)) => self.force(size.symbols().cloned().collect(), error),
                None => self.force(Vec::new(), error),
            }
        }
        Err(Error::new("the sizes have too many constraints"))
    }

    /// Names the symbols that were fixed for not meeting a constraint, if the error is at its place.
    fn explained(&self, error: Error) -> Error {
        let unmet = |forced: &Forced| match forced.reason.doubt? {
            Doubt::Equal(a, b) if forced.reason.location == error.location => Some(a - b),
            _ => None,
        };
        let (Some(size), Some(example)) = (self.forced.iter().find_map(unmet), &self.example)
        else {
            return error;
        };
        let sources = self.declared.sources(size, &Solution::new(example.clone()));
        Error { message: format!("{} (where {sources})", error.message), ..error }
    }

    /// The function less its checks on sizes, and what its calls must satisfy. `None` if those
    /// say more of the symbols, so that it is better built again.
    pub fn sizing(&mut self, function: &Function) -> Result<Option<(Function, Sizing)>> {
        let plain = |unknown: &Unknown| unknown.symbol.clone().map_or(unknown.value, Dim::symbol);
        let mut sizing = Sizing::new(self.declared_with(plain), self.declared.names.clone())?;
        if !sizing.is_open() {
            return Ok(Some((function.clone(), sizing)));
        }
        let (rest, mut conditions) = conditions::lifted(function)?;
        conditions.extend(self.unknowns.iter().flat_map(Unknown::bounds));
        let stated = conditions.len();
        let mut needed = conditions::of_ops(&rest);
        needed.retain(|own| !conditions.iter().any(|stated| own.slack.is_at_least(stated.slack)));
        conditions.extend(needed);
        let mut has_learned = false;
        for (number, condition) in conditions.iter().enumerate().filter(|(_, c)| !c.is_proved()) {
            let slack = condition.slack.substituted(&|symbol| self.unknowns[symbol.number].value);
            let holds = |example: &Vec<usize>| {
                condition.slack.at(example).is_some_and(|x| condition.admits(x))
            };
            if !slack.is_open() && !condition.admits(slack.signed_hint())
                || !self.example.iter().all(holds)
            {
                let doubt = Some(Doubt::Equal(condition.slack, Dim::ZERO))
                    .filter(|_| condition.is_exact)
                    .or(Some(Doubt::Number(condition.slack)));
                return Err(Error {
                    doubt,
                    ..Error::new("the sizes do not meet its condition").at(condition.location)
                });
            }
            // What the source states comes first, since it may prove what its ops need.
            self.assumes |= number >= stated && slack.least() < 0;
            has_learned |= match condition.is_exact {
                true => self.make_zero(slack, condition.location),
                false => self.narrow(slack, false, condition.location),
            };
        }

        conditions.retain(|condition| !condition.is_proved());
        conditions.extend(self.unknowns.iter().filter_map(Unknown::form));
        sizing.conditions = conditions;
        for reading in &mut sizing.readings {
            reading.bounded_at = self.unknowns[reading.symbol.number].bounded_at;
        }
        Ok((!has_learned).then_some((rest, sizing)))
    }

    /// Whether the function wants other hints, so that it is better built again.
    pub fn raise_hints(&mut self, function: &Function) -> bool {
        let mut has_raised = false;
        for (old, Symbol { hint, .. }) in super::hints::raised(function) {
            let Some(own) = self.unknowns[old.number].symbol.clone() else { continue };
            let raised = Symbol { hint: hint.clamp(own.least, own.greatest), ..own.clone() };
            has_raised |= raised != own;
            self.replace(&own, Dim::symbol(raised));
        }
        has_raised
    }

    /// Whether these say more of the symbols.
    fn learn(&mut self, all: &[Stated]) -> bool {
        let mut has_learned = false;
        for &Stated { slack, is_exact, location } in all {
            if self.example.iter().all(|example| slack.at(example).is_some_and(|x| x >= 0)) {
                let slack = slack.substituted(&|symbol| self.unknowns[symbol.number].value);
                has_learned |= match is_exact {
                    true => self.make_zero(slack, location),
                    false => self.narrow(slack, false, location),
                };
            }
        }
        has_learned
    }

    fn replace(&mut self, symbol: &Symbol, value: Dim) {
        let own = value.symbols().find(|own| own.number == symbol.number);
        self.unknowns[symbol.number].symbol = own.cloned();
        let replacement =
            |other: &Symbol| if other == symbol { value } else { Dim::symbol(other.clone()) };
        self.unknowns
            .iter_mut()
            .for_each(|unknown| unknown.value = unknown.value.substituted(&replacement));
    }

    /// The caches of a language model may each have a symbol for one length, and so each cost an attempt.
    /// Once a few have proved equal, the rest are taken to be, if the example has them so.
    fn merge_alike(&mut self, settled: Dim) {
        let (Some(example), shapes) = (self.example.clone(), self.shapes()) else { return };
        let is_open = |symbol: &&Symbol| self.open().any(|own| own == *symbol);
        let [kept] = Vec::from_iter(settled.symbols().filter(is_open))[..] else { return };
        let size = Dim::symbol(kept.clone());
        let is_common = |shape: &&Shape| {
            shape.dims.contains(&size)
                && shapes.iter().filter(|other| other == shape).count() >= LEAST_ALIKE
        };
        let Some(common) = shapes.iter().find(is_common) else { return };
        for shape in
            shapes.iter().filter(|own| (own.element, own.rank()) == (common.element, common.rank()))
        {
            let differences =
                shape.dims.iter().zip(&common.dims).filter(|(own, usual)| own != usual);
            if let [(own, &usual)] = Vec::from_iter(differences)[..]
                && let Some(symbol) = own.as_symbol().filter(|_| usual == size)
                && example[symbol.number] == example[kept.number]
                && self.open().any(|open| open == symbol)
            {
                self.replace(symbol, size);
            }
        }
    }

    /// Whether two sizes differ only where a symbol is 0, which is then ruled out.
    fn rule_out_zeros(&mut self, difference: Dim, location: Location) -> bool {
        let may_be_zero = |symbol: &&Symbol| {
            symbol.least == 0
                && self.open().any(|own| own == *symbol)
                && self.example.iter().all(|all| all[symbol.number] > 0)
        };
        let mut chosen = Vec::from_iter(difference.symbols().filter(may_be_zero));
        let vanishes = |chosen: &[&Symbol]| {
            let value = |symbol: &Symbol| {
                let least = if chosen.contains(&symbol) { 1 } else { symbol.least };
                Dim::symbol(Symbol { least, hint: symbol.hint.max(least), ..symbol.clone() })
            };
            difference.substituted(&value) == 0
        };
        if chosen.is_empty() || !vanishes(&chosen) {
            return false;
        }
        for symbol in chosen.clone() {
            let others = Vec::from_iter(chosen.iter().copied().filter(|&other| other != symbol));
            chosen = if vanishes(&others) { others } else { chosen };
        }
        chosen
            .into_iter()
            .all(|symbol| self.narrow(Dim::symbol(symbol.clone()) - 1, false, location))
    }

    /// Sizes that differ may still broadcast, so those of 1 are fixed first.
    fn force_for(&mut self, difference: Dim, reason: Error) {
        let is_unit =
            |symbol: &&Symbol| self.example.as_ref().is_some_and(|all| all[symbol.number] == 1);
        let has_unit = difference.symbols().any(|symbol| is_unit(&symbol));
        self.force(
            difference.symbols().filter(|symbol| !has_unit || is_unit(symbol)).cloned().collect(),
            reason,
        );
    }

    /// With no symbols, it fixes all.
    fn force(&mut self, symbols: Vec<Symbol>, reason: Error) {
        let is_named = |own: &&Symbol| symbols.iter().any(|symbol| symbol.number == own.number);
        let names_any = self.open().any(|own| is_named(&own));
        let symbols =
            Vec::from_iter(self.open().filter(|own| !names_any || is_named(own)).cloned());
        for symbol in &symbols {
            self.replace(
                symbol,
                self.example.as_ref().map_or(symbol.hint, |all| all[symbol.number]).into(),
            );
        }
        self.forced.push(Forced {
            symbols: symbols.into_iter().map(|symbol| symbol.name).collect(),
            reason,
        });
    }

    /// Whether it could restrict the symbols so that a size is zero.
    fn make_zero(&mut self, size: Dim, location: Location) -> bool {
        if !size.is_open() || self.example.iter().any(|example| size.at(example) != Some(0)) {
            return false;
        }
        let symbols = Vec::from_iter(size.symbols());
        let solved = |&symbol: &&'static Symbol| {
            let (factor, rest) = size.linear_in(symbol)?;
            let value = (rest * -factor.signum()).exact_quotient(factor.abs().into())?;
            let is_possible = !value.is_below(symbol.least) && !value.is_above(symbol.greatest);
            is_possible.then_some((symbol, value))
        };
        let as_multiple = |&symbol: &&'static Symbol| {
            let (own, steps) = (Dim::symbol(symbol.clone()), size.divisors().into_iter());
            let steps = steps.filter(|&step| step <= MOST_MULTIPLE);
            let mut forms =
                steps.flat_map(|step| (0..step).map(move |rest| own / step * step + rest));
            let is_zero = |form: &Dim| {
                size.substituted(&|other| {
                    if other == symbol { *form } else { Dim::symbol(other.clone()) }
                }) == 0
                    && self.example.iter().all(|example| (*form - own).at(example) == Some(0))
            };
            Some((symbol, forms.find(is_zero)?))
        };
        match symbols.iter().rev().find_map(solved).or_else(|| symbols.iter().find_map(as_multiple))
        {
            Some((symbol, value)) => self.replace(symbol, value),
            None => return self.narrow(size, true, location),
        }
        true
    }

    /// Whether it could bound the only symbol of `slack` to just the values that satisfy it.
    fn narrow(&mut self, slack: Dim, is_exact: bool, location: Location) -> bool {
        let [symbol] = Vec::from_iter(slack.symbols())[..] else { return false };
        let holds = |value: usize| {
            slack.at(&vec![value; symbol.number + 1]).is_some_and(|x| x == 0 || x > 0 && !is_exact)
        };
        let (least, greatest) = (symbol.least, symbol.greatest);
        let guesses =
            self.example.iter().map(|all| all[symbol.number]).chain([symbol.hint, least, greatest]);
        let mut guesses =
            guesses.chain((0..31).map(|bit| 1 << bit)).map(|guess| guess.clamp(least, greatest));
        let Some(inside) = guesses.find(|&guess| holds(guess)) else { return false };
        let edge = |mut outside: usize| {
            let mut inside = if holds(outside) { outside } else { inside };
            while inside.abs_diff(outside) > 1 {
                let middle = inside.midpoint(outside);
                *if holds(middle) { &mut inside } else { &mut outside } = middle;
            }
            inside
        };
        let between = |least: usize, greatest: usize| {
            Dim::symbol(Symbol {
                least,
                greatest,
                hint: symbol.hint.clamp(least, greatest),
                ..symbol.clone()
            })
        };
        let fails_between =
            |least, greatest| slack.substituted(&|_| between(least, greatest)).greatest() < 0;
        let (low, high) = (edge(least), edge(greatest));
        let loses_nothing = match is_exact {
            true => slack.substituted(&|_| between(low, high)) == 0,
            false => {
                (low == least || fails_between(least, low - 1))
                    && (high == greatest || fails_between(high + 1, greatest))
            }
        };
        if (low, high) == (least, greatest) || !loses_nothing {
            return false;
        }
        for (place, has_moved) in
            self.unknowns[symbol.number].bounded_at.iter_mut().zip([low != least, high != greatest])
        {
            *place = if has_moved { location } else { *place };
        }
        self.replace(symbol, between(low, high));
        true
    }
}

impl Unknown {
    /// A symbol that has been replaced still has its bounds.
    fn bounds(&self) -> Vec<Condition> {
        let Symbol { ref name, least, greatest, .. } = self.declared;
        let pairs = [[least.into(), self.value], [self.value, greatest.into()]];
        let is_stated = |pair: &[Dim; 2]| self.symbol.is_none() && pair[1] != Symbol::LIMIT;
        let what = format!("the size `{name}`");
        pairs
            .into_iter()
            .filter(is_stated)
            .map(|pair| Condition::at_most(&what, pair, Location::UNKNOWN))
            .collect()
    }

    /// That it is the multiple that it was taken to be.
    fn form(&self) -> Option<Condition> {
        let own = Some(Dim::symbol(self.symbol.clone()?)).filter(|&own| own != self.value)?;
        let (rest, multiple) = self.value.split_constant();
        let more = if rest == 0 { String::new() } else { format!("{rest} more than ") };
        let message =
            format!("the size `{own}` must be {more}a multiple of {}", multiple.content());
        let check = Check::new(Check::escape(&message));
        Some(Condition {
            slack: own - self.value,
            is_exact: true,
            check,
            shown: Vec::new(),
            location: Location::UNKNOWN,
        })
    }
}
