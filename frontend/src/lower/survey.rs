//! A look over everything that an entry reaches, before any of it is lowered. It finds all the
//! unsupported ops at once, and rules out recursion and programs too large to inline.

use hlo::Error;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Rule, Table};
use crate::limits;
use crate::source::{Function, Module, Op};

const LISTED_NODES: usize = 100;
/// Looking for the name that was meant is slow.
const LISTED_OPS: usize = 1000;

/// A function on the path from the entry.
struct Visit<'m> {
    position: usize,
    /// Those not yet counted, the first last.
    calls: Vec<(&'m Op, usize)>,
    inlined_ops: usize,
}

struct Survey<'m> {
    table: &'m Table,
    module: &'m Module,
    /// For each function met, its inlined size once that is known.
    sizes: FxHashMap<usize, Option<usize>>,
    op_names: FxHashSet<&'m str>,
    errors: Vec<Error>,
}

/// Returns the positions of the functions that it met.
pub fn survey(table: &Table, module: &Module, entry: usize) -> Result<Vec<usize>, Vec<Error>> {
    let (sizes, op_names) = Default::default();
    let mut survey = Survey { table, module, sizes, op_names, errors: Vec::new() };
    let mut path = vec![survey.visit(entry)];
    while let Some(visit) = path.last_mut() {
        let Some(&(call, callee)) = visit.calls.last() else {
            survey.sizes.insert(visit.position, Some(visit.inlined_ops));
            path.pop();
            continue;
        };
        match survey.sizes.get(&callee) {
            None => {
                path.push(survey.visit(callee));
                continue;
            }
            Some(Some(size)) => visit.inlined_ops = visit.inlined_ops.saturating_add(*size),
            Some(None) => {
                survey.errors.push(recursion(&module.functions()[callee]).at(call.location));
            }
        }
        visit.calls.pop();
    }
    if survey.sizes[&entry] > Some(limits::INLINED_OPS) {
        let limit = limits::INLINED_OPS;
        let message = format!("with its calls inlined, this exceeds the limit of {limit} ops");
        survey.errors.push(Error::new(message).at(module.functions()[entry].location));
    }
    survey.errors.sort_by_key(|error| error.location.0);
    if survey.errors.is_empty() {
        Ok(survey.sizes.into_keys().collect())
    } else {
        Err(survey.errors)
    }
}

impl<'m> Survey<'m> {
    fn visit(&mut self, position: usize) -> Visit<'m> {
        let (table, module) = (self.table, self.module);
        let mut visit = Visit { position, calls: Vec::new(), inlined_ops: 0 };
        self.sizes.insert(position, None);
        let Some(body) = &module.functions()[position].body else { return visit };
        body.walk(&mut |op| {
            visit.inlined_ops += 1;
            // Each node of a graph is listed, but each op of other programs only once.
            let is_new = self.op_names.insert(&op.name);
            let is_node = table.dialect_of(&op.name).has_nodes;
            let most = if is_new { LISTED_OPS } else { LISTED_NODES * usize::from(is_node) };
            if self.errors.len() < most
                && table.composite(module, &op.name).is_none()
                && let Some(error) = refusal(table, op)
            {
                self.errors.push(error.at(op.location));
            }
            let callees = op.attributes.symbols().filter_map(|name| module.position(name));
            visit.calls.extend(callees.map(|callee| (op, callee)));
        });
        visit.calls.reverse();
        visit
    }
}

pub fn recursion(function: &Function) -> Error {
    Error::new(format!("recursion is not supported: @{} ends up calling itself", function.name))
}

pub fn refusal(table: &Table, op: &Op) -> Option<Error> {
    let name = &op.name;
    Some(Error::new(match table.find(name).map(|lowering| &lowering.rule) {
        Some(Rule::Refused(reason)) => {
            let name = op.shown_name().escape_debug();
            format!("unsupported op `{name}`: {reason}")
        }
        Some(_) => return None,
        None => match table.nearest(name) {
            Some(nearest) => format!("unsupported op `{name}`; did you mean `{nearest}`?"),
            None => format!("unsupported op `{name}`"),
        },
    }))
}
