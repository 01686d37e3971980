//! What became of a model's open sizes.

use hlo::open::{Condition, Sizing, Unknowns};
use hlo::{Dim, Symbol};
use serde_json::{Value, json};

use crate::Model;
use crate::cli::printable;
use crate::model::opening::learned;

#[derive(Default)]
pub struct Sizes {
    symbols: Vec<Size>,
    /// What else a call's sizes must satisfy.
    conditions: Vec<String>,
    /// The sizes that depend on the data, each with its op's place.
    found: Vec<(&'static Symbol, String)>,
}

struct Size {
    symbol: Symbol,
    /// What it was taken to be, unless that is itself.
    value: Option<Dim>,
    /// The cause and its place, if it is compiled again for each value.
    forced_by: Option<String>,
}

impl Sizes {
    pub fn new(
        model: &Model,
        declared: &Sizing,
        unknowns: &Unknowns,
        conditions: &[Condition],
    ) -> Self {
        let size = |(declared, value): (&Symbol, Dim)| {
            let forced = unknowns.forced.iter().find(|own| own.symbols.contains(&declared.name));
            let own = value.symbols().find(|own| own.number == declared.number);
            let is_itself = own.is_some() && value.as_symbol() == own;
            Size {
                symbol: own.unwrap_or(declared).clone(),
                value: Some(value).filter(|_| !is_itself && forced.is_none()),
                forced_by: forced
                    .map(|forced| model.error(forced.reason.clone()).0[0].in_one_line()),
            }
        };
        let symbols = Vec::from_iter(learned(declared, &unknowns.shapes()).into_iter().map(size));
        let is_told = |slack: Dim| {
            let told = |size: &Size| Some(Dim::symbol(size.symbol.clone()) - size.value?);
            symbols.iter().any(|size| told(size) == Some(slack))
        };
        let conditions = conditions.iter().filter(|own| !is_told(own.slack));
        Self {
            conditions: conditions.map(crate::object::stated).collect(),
            symbols,
            found: Vec::new(),
        }
    }

    pub fn add_found(&mut self, model: &Model, function: &hlo::Function) {
        for (symbol, location) in function.data_sizes() {
            if self.found.iter().all(|known| known.0.name != symbol.name) {
                self.found.push((
                    symbol,
                    model.error(hlo::Error::new("depends on the data").at(location)).0[0]
                        .in_one_line(),
                ));
            }
        }
    }

    pub fn lines(&self) -> Vec<String> {
        let open = self.symbols.iter().map(|size| (&size.symbol.name, size.text()));
        let found = self
            .found
            .iter()
            .map(|(symbol, place)| (&symbol.name, format!("{}: {place}", range(symbol))));
        let all = Vec::from_iter(
            open.chain(found).map(|(name, text)| (printable(name), printable(&text))),
        );
        let width = all.iter().map(|(name, _)| name.chars().count()).max().unwrap_or(0);
        let lines = all.iter().map(|(name, text)| format!("  {name:width$}  {text}"));
        let conditions = self.conditions.iter().map(|own| format!("  where {}", printable(own)));
        let title = (!all.is_empty()).then(|| "\nSizes".into());
        title.into_iter().chain(lines).chain(conditions).collect()
    }

    pub fn add_to(&self, report: &mut Value) {
        let size = |Size { symbol, value, forced_by }: &Size| {
            json!({"name": symbol.name, "min": symbol.least, "max": symbol.greatest,
                "equals": value.map(|value| value.to_string()), "forced_by": forced_by})
        };
        report["sizes"] = self.symbols.iter().map(size).collect();
        let found = |(symbol, place): &(&Symbol, String)| json!({"name": symbol.name, "max": symbol.greatest, "place": place});
        report["data_sizes"] = self.found.iter().map(found).collect();
        report["size_conditions"] = json!(self.conditions);
    }
}

impl Size {
    fn text(&self) -> String {
        let range = range(&self.symbol);
        match (self.value, &self.forced_by) {
            (_, Some(cause)) => format!("{range}, compiled again for each value: {cause}"),
            (None, _) => range,
            (Some(value), _) if value.symbols().all(|own| own.number != self.symbol.number) => {
                format!("taken to be {value}")
            }
            (Some(value), _) => match value.split_constant() {
                (0, multiple) => {
                    format!("{range}, taken to be a multiple of {}", multiple.content())
                }
                (rest, multiple) => format!(
                    "{range}, taken to be {rest} more than a multiple of {}",
                    multiple.content()
                ),
            },
        }
    }
}

fn range(symbol: &Symbol) -> String {
    match symbol {
        Symbol { least, greatest: Symbol::LIMIT.., .. } => format!("{least} or more"),
        Symbol { least, greatest, .. } => format!("{least} to {greatest}"),
    }
}
