//! Decides for each node whether its users compute it or it is stored. One pass from the results
//! upward is enough, since by then all the ways in which a node is read are known.

use hlo::{Dim, Function, Node, Op, Value};
use machine::Machine;
use machine::tuning::fusion::*;
use machine::tuning::products::MOST_DEPTH_AT_HALF_WIDTH;
use machine::tuning::reductions::LONGEST_SERIAL_ROW;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::access::{Access, Welcome, reduces_rows, updated_operands};
use super::{as_frame, is_alias, is_tiny, is_unrolled};
use crate::cost;
use crate::ops::{Attention, Contract, FusionKind, Scan, is_product};

/// How many values the search for a product before a node looks at.
const MOST_SEARCHED: usize = 24;

pub struct Group {
    /// The last node. The group takes its place in the order.
    pub root: usize,
    /// `None` if the root is no kernel.
    pub kind: Option<FusionKind>,
    /// Descending.
    pub members: Vec<usize>,
    pub other_outputs: Vec<Value>,
    /// The number of elements that the kernel's loops visit.
    len: Dim,
    ops: usize,
    lanes: Lanes,
}

/// What a group's members ask of its vectors. A long product does not share a kernel with work that
/// would halve its lanes.
#[derive(Clone, Copy, PartialEq)]
enum Lanes {
    Any,
    Wide,
    Full,
}

pub struct Grouping {
    /// Latest first.
    pub groups: Vec<Group>,
    pub is_used: Vec<bool>,
}

type Accesses = SmallVec<[Access; 2]>;

struct Grouper<'f> {
    function: &'f Function,
    machine: Machine,
    groups: Vec<Group>,
    accesses: Vec<Accesses>,
    costs: Vec<usize>,
    /// For each value, whether it is tiny and computed from an open size.
    is_from_sizes: Vec<bool>,
    /// The first node that updates a value.
    updates: FxHashMap<Value, usize>,
}

/// Stands for the caller of the function.
const CALLER: usize = usize::MAX;

impl Grouping {
    pub fn new(function: &Function, machine: Machine) -> Self {
        let accesses = vec![Accesses::new(); function.value_count()];
        let mut grouper = Grouper {
            function,
            machine,
            groups: Vec::new(),
            accesses,
            costs: costs(function, machine),
            is_from_sizes: from_sizes(function),
            updates: function
                .nodes()
                .iter()
                .enumerate()
                .rev()
                .flat_map(|(number, node)| {
                    node.operands[updated_operands(node)].iter().map(move |&x| (x, number))
                })
                .collect(),
        };
        function
            .results()
            .iter()
            .for_each(|result| grouper.accesses[result.index()].push(Access::stored(CALLER)));
        (0..function.nodes().len()).rev().for_each(|number| grouper.place(number));
        Self {
            groups: grouper.groups,
            is_used: function.use_counts().iter().map(|&count| count > 0).collect(),
        }
    }
}

/// For each value, the work of computing an element from nothing but parameters.
fn costs(function: &Function, machine: Machine) -> Vec<usize> {
    const EXPENSIVE: usize = TRIVIAL_COST + 1;
    let mut costs = vec![0; function.value_count()];
    for node in function.nodes() {
        let own = match &node.op {
            Op::Constant(_) | Op::Iota(_) | Op::Bitcast(_) => 0,
            op if op.is_view() => 0,
            op if op.is_elementwise() => cost::of_element(machine, function, node),
            _ => EXPENSIVE,
        };
        let cost = node
            .operands
            .iter()
            .fold(own, |sum, operand| EXPENSIVE.min(sum + costs[operand.index()]));
        // What is dear and repeated will be stored, or worked out ahead of the loop that repeats it.
        let repeats = matches!(node.op, Op::Broadcast(_))
            && function.ty(node.result()).len().hint() / LEAST_ROW
                >= function.ty(node.operands[0]).len().hint();
        let cost = if repeats && cost > TRIVIAL_COST { 0 } else { cost };
        node.results().for_each(|result| costs[result.index()] = cost);
    }
    costs
}

fn from_sizes(function: &Function) -> Vec<bool> {
    let mut follows = vec![false; function.value_count()];
    for node in function.nodes() {
        let reads =
            matches!(node.op, Op::Size(_)) || node.operands.iter().any(|x| follows[x.index()]);
        node.results().for_each(|x| follows[x.index()] = reads && is_tiny(function.ty(x)));
    }
    follows
}

impl Grouper<'_> {
    fn node(&self, number: usize) -> &Node {
        &self.function.nodes()[number]
    }

    fn operand_len(&self, number: usize, position: usize) -> Dim {
        self.function.ty(self.node(number).operands[position]).len()
    }

    fn len(&self, number: usize) -> Dim {
        self.function.ty(self.node(number).result()).len()
    }

    fn place(&mut self, number: usize) {
        let node = &self.function.nodes()[number];
        let mut accesses: Accesses = node
            .results()
            .flat_map(|result| std::mem::take(&mut self.accesses[result.index()]))
            .collect();
        accesses.sort_unstable();
        accesses.dedup();

        let is_opaque = match &node.op {
            Op::While(_) | Op::Case(_) | Op::CustomCall(_) | Op::Check(_) => true,
            Op::Constant(constant) => {
                constant.0.ty().len() != 1 || constant.0.ty().element.is_complex()
            }
            Op::Bitcast(_) => self.is_alias(number),
            _ => false,
        };
        if is_opaque {
            return self.start_group(number, None);
        }
        // A tiny value reaches the scalar code that uses it in registers.
        if is_tiny(self.function.ty(node.result())) {
            // Arithmetic on sizes is in i64, which would halve the lanes of a kernel that took it in.
            let stays_out =
                self.is_from_sizes[node.result().index()] && self.lanes(number) == Lanes::Wide;
            for access in accesses
                .iter_mut()
                .filter(|access| stays_out || self.kind(access.group) == Some(FusionKind::Scalar))
            {
                access.welcome = Welcome::Nothing;
            }
        }
        // A part that is read after its whole has been updated in place would need a copy of that whole.
        if let Some(update) = self.update_of_source(node) {
            let is_later = |access: &&mut Access| {
                self.groups.get(access.group).is_some_and(|group| group.root > update)
            };
            accesses
                .iter_mut()
                .filter(is_later)
                .for_each(|access| access.welcome = Welcome::Nothing);
        }
        if node.op.is_view() || node.operands.is_empty() {
            return self.place_view(number, &accesses);
        }
        if self.is_simple(number) {
            if self.may_inline(number, &accesses) {
                return accesses.iter().for_each(|&access| self.inline(number, access));
            }
            if let Some(group) = self.host_for_output(number, &accesses) {
                self.groups[group].other_outputs.push(node.result());
                return accesses
                    .iter()
                    .filter(|access| access.group == group)
                    .for_each(|&access| self.inline(number, access));
            }
            if let Some(group) = self.sibling(number, &accesses) {
                self.groups[group].other_outputs.push(node.result());
                return self.inline(number, Access::aligned(group));
            }
        } else if let Some((access, kind)) = self.host_for_reduction(number, &accesses) {
            let reduced_len = if matches!(kind, FusionKind::Rows(_)) {
                Some(self.operand_len(number, 0))
            } else {
                None
            };
            let group = &mut self.groups[access.group];
            (group.kind, group.len) = (Some(kind), reduced_len.unwrap_or(group.len));
            return self.inline(number, Access::aligned(access.group));
        }
        self.start_group(number, self.kind_as_root(number));
    }

    /// The first node that updates the tensor of which this one takes a small part.
    fn update_of_source(&self, node: &Node) -> Option<usize> {
        let takes_part = matches!(node.op, Op::Slice(_) | Op::DynamicSlice(_) | Op::Gather(_));
        let whole = *node.operands.first().filter(|_| takes_part)?;
        let [part, all] = [node.result(), whole].map(|x| self.function.ty(x).len().hint());
        self.updates.get(&whole).copied().filter(|_| part <= all / 4)
    }

    fn kind(&self, group: usize) -> Option<FusionKind> {
        self.groups.get(group)?.kind
    }

    fn lanes(&self, number: usize) -> Lanes {
        let node = self.node(number);
        match node.op.extension::<Contract>() {
            _ if cost::needs_wide_lanes(self.machine, self.function, node) => Lanes::Wide,
            Some(op) if op.depth().hint() > MOST_DEPTH_AT_HALF_WIDTH => Lanes::Full,
            _ if node.op.is::<Attention>() => Lanes::Full,
            _ => Lanes::Any,
        }
    }

    /// Whether a group can take in a node, as far as their number of ops and their lanes go.
    fn has_room(&self, group: usize, number: usize) -> bool {
        let Group { ops, lanes, .. } = self.groups[group];
        ops < MOST_OPS && (lanes == Lanes::Any || [Lanes::Any, lanes].contains(&self.lanes(number)))
    }

    fn is_framed(&self, group: usize) -> bool {
        as_frame(self.node(self.groups[group].root)).is_some()
    }

    fn is_alias(&self, number: usize) -> bool {
        let node = self.node(number);
        node.operands.first().is_some_and(|&operand| {
            is_alias(&node.op, self.function.ty(operand), self.function.ty(node.result()))
        })
    }

    /// A view costs nothing, so every user that can takes its own copy.
    fn place_view(&mut self, number: usize, accesses: &[Access]) {
        let is_leaf = self.node(number).operands.is_empty();
        let takes_copy = |access: &Access| {
            access.welcome != Welcome::Nothing
                && (is_leaf || self.groups[access.group].ops < 2 * MOST_OPS)
        };
        // A group takes all its copies or none, since it has one name for the value.
        let mut is_stored = false;
        let by_group = accesses.chunk_by(|a, b| a.group == b.group);
        let taken: Vec<_> = by_group
            .filter(|run| {
                run.iter().all(takes_copy) || {
                    is_stored = true;
                    false
                }
            })
            .collect();
        taken.into_iter().flatten().for_each(|&access| self.inline(number, access));
        if is_stored {
            self.start_group(number, self.kind_as_root(number));
        }
    }

    /// Whether any element can be computed on its own at small cost.
    fn is_simple(&self, number: usize) -> bool {
        let node = self.node(number);
        match &node.op {
            Op::Pad(_) | Op::Gather(_) | Op::Bitcast(_) => true,
            Op::Concatenate(_) => node.operands.len() <= MOST_FUSED_PIECES,
            op => op.is_elementwise() || is_unrolled(self.function, node),
        }
    }

    fn may_inline(&self, number: usize, accesses: &[Access]) -> bool {
        let fits = |access: &Access| {
            access.welcome == Welcome::Anything && self.has_room(access.group, number)
        };
        let first = accesses[0];
        let is_computed_once = accesses.iter().all(|access| {
            (access.group, access.path, access.repeats) == (first.group, first.path, false)
        });
        let is_trivial = self.costs[self.node(number).result().index()] <= TRIVIAL_COST
            && accesses.len() <= MOST_COPIES;
        accesses.iter().all(fits) && (is_computed_once || is_trivial)
    }

    /// The first kernel that uses a value can store it on the way, if it visits every element once.
    fn host_for_output(&self, number: usize, accesses: &[Access]) -> Option<usize> {
        let first =
            accesses.iter().map(|access| access.group).filter(|&group| group != CALLER).max()?;
        let group = &self.groups[first];
        let is_aligned = accesses
            .iter()
            .filter(|access| access.group == first)
            .all(|access| access.is_aligned());
        let len = self.len(number);
        let is_visited = match group.kind? {
            FusionKind::Loop | FusionKind::Contraction => len == group.len,
            FusionKind::Rows(rows) => len == group.len || len == rows,
            FusionKind::Ordered | FusionKind::Scalar => false,
        };
        let keeps_product_out =
            group.kind != Some(FusionKind::Loop) && self.follows_product(number);
        (is_aligned && is_visited && self.has_room(first, number) && !keeps_product_out)
            .then_some(first)
    }

    /// The next kernel, if it is element-wise work on the same tensor. The two then read that once, and
    /// share what they both compute.
    fn sibling(&self, number: usize, accesses: &[Access]) -> Option<usize> {
        let group = (0..self.groups.len())
            .rev()
            .take(MOST_SEARCHED)
            .find(|&group| self.kind(group).is_some())?;
        let is_later = |access: &Access| access.group < group || access.group == CALLER;
        let Group { kind, len, root, .. } = self.groups[group];
        let is_step = |number: usize| self.node(number).op.is_elementwise();
        let suits = kind == Some(FusionKind::Loop)
            && self.kind_as_root(number) == kind
            && len == self.len(number)
            && is_step(number)
            && is_step(root)
            && accesses.iter().all(is_later)
            && self.lanes(number) == self.lanes(root)
            && self.groups[group].ops < MOST_OPS / 4
            && !self.follows_product(number);
        let mut seen: SmallVec<[Value; 8]> = self.node(number).operands.iter().copied().collect();
        for next in (0..MOST_SEARCHED).take_while(|_| suits) {
            let value = *seen.get(next)?;
            let node = self.function.node(value);
            let is_shared = |access: &Access| access.group == group && access.is_aligned();
            if self.accesses[value.index()].iter().any(is_shared)
                && node.is_none_or(|node| !matches!(node.op, Op::Broadcast(_)))
            {
                return Some(group);
            }
            let steps = node.filter(|node| node.op.is_elementwise());
            let new: SmallVec<[_; 3]> = steps
                .iter()
                .flat_map(|node| &node.operands)
                .filter(|x| !seen.contains(x))
                .collect();
            seen.extend(new.into_iter().copied());
        }
        None
    }

    /// Whether a node is the tail of a product, whose kernel can store it at no cost. What waits for
    /// a reduction of the product is not.
    fn follows_product(&self, number: usize) -> bool {
        let mut seen: SmallVec<[Value; 8]> = self.node(number).operands.iter().copied().collect();
        let (mut follows, mut reduced) = (false, SmallVec::<[Value; 2]>::new());
        for next in 0..MOST_SEARCHED {
            let Some(&value) = seen.get(next) else { break };
            match self.function.node(value).filter(|_| self.accesses[value.index()].is_empty()) {
                Some(node) if is_product(&node.op) => follows = true,
                Some(Node { op: Op::Broadcast(_), operands, .. }) => {
                    let source = self
                        .function
                        .node(operands[0])
                        .filter(|node| matches!(node.op, Op::Reduce(_)));
                    reduced.extend(source.map(|node| node.operands[0]));
                }
                Some(node) if node.op.is_elementwise() || matches!(node.op, Op::Reshape(_)) => {
                    let new: SmallVec<[_; 3]> =
                        node.operands.iter().filter(|x| !seen.contains(x)).collect();
                    seen.extend(new.into_iter().copied());
                }
                _ => {}
            }
        }
        follows && !reduced.iter().any(|value| seen.contains(value))
    }

    fn is_row_reduction(&self, number: usize) -> bool {
        let node = self.node(number);
        let Op::Reduce(op) = &node.op else { return false };
        reduces_rows(op, self.function.ty(node.operands[0]))
            && (self.operand_len(number, 0) / self.len(number)).hint() >= LEAST_ROW
    }

    /// The one group that reads a reduction or product in order, and what it becomes by taking it in.
    fn host_for_reduction(
        &self,
        number: usize,
        accesses: &[Access],
    ) -> Option<(Access, FusionKind)> {
        let first = accesses[0];
        let is_shared =
            accesses.iter().any(|access| access.group != first.group || !access.is_aligned());
        let op = &self.node(number).op;
        if is_shared || !(matches!(op, Op::Reduce(_)) || is_product(op)) {
            return None;
        }
        let (group, len) = (&self.groups[first.group], self.len(number));
        let kind = if self.is_row_reduction(number) {
            let reduced = self.operand_len(number, 0);
            let fits = match group.kind? {
                FusionKind::Loop => {
                    (group.len == reduced || group.len == len) && !self.is_framed(first.group)
                }
                kind => kind == FusionKind::Rows(len) && group.len == reduced,
            };
            (fits && (len.hint() >= 4 || reduced.hint() <= LONGEST_SERIAL_ROW))
                .then_some(FusionKind::Rows(len))?
        } else {
            (group.kind == Some(FusionKind::Loop) && group.len == len)
                .then_some(FusionKind::Contraction)?
        };
        self.has_room(first.group, number).then_some((first, kind))
    }

    fn kind_as_root(&self, number: usize) -> Option<FusionKind> {
        let node = self.node(number);
        let ty = |position: usize| self.function.ty(node.operands[position]);
        let is_small = is_tiny(self.function.ty(node.result()));
        let scalar_or =
            |is_scalar: bool, kind| Some(if is_scalar { FusionKind::Scalar } else { kind });
        match &node.op {
            Op::Constant(_) => None,
            _ if self.is_alias(number) => None,
            Op::Scatter(_) | Op::Sort(_) | Op::TopK(_) => Some(FusionKind::Ordered),
            op if op.is::<Scan>() => Some(FusionKind::Ordered),
            Op::DynamicUpdateSlice(_) => scalar_or(is_tiny(ty(1)), FusionKind::Ordered),
            Op::Concatenate(_) => scalar_or(is_small, FusionKind::Ordered),
            Op::Reduce(_) if self.is_row_reduction(number) => {
                scalar_or(is_small && is_tiny(ty(0)), FusionKind::Rows(self.len(number)))
            }
            Op::Reduce(op) => {
                let has_columns =
                    !reduces_rows(op, ty(0)) && self.len(number).is_at_least(LEAST_VECTOR / 2);
                let most = if has_columns { MOST_SCALAR_COLUMN_WORK } else { MOST_SCALAR_WORK };
                scalar_or(
                    is_small && ty(0).len().fixed().is_some_and(|len| len <= most),
                    FusionKind::Contraction,
                )
            }
            op if let Some(op) = op.extension::<Contract>() => {
                let is_short =
                    op.multiplications().fixed().is_some_and(|count| count <= MOST_SCALAR_WORK);
                scalar_or(
                    is_small && is_short && !op.knows_normality && op.blocks.is_none(),
                    FusionKind::Contraction,
                )
            }
            op if is_product(op) => Some(FusionKind::Contraction),
            _ => scalar_or(is_small && !self.is_dear(number), FusionKind::Loop),
        }
    }

    /// Whether a tiny node, such as a power, is worth its way through memory and a vector.
    fn is_dear(&self, number: usize) -> bool {
        let (cost, len) = (
            cost::of_element(self.machine, self.function, self.node(number)),
            self.len(number).hint(),
        );
        len >= LEAST_DEAR_ELEMENTS && len * cost >= LEAST_DEAR_COST
    }

    fn start_group(&mut self, number: usize, kind: Option<FusionKind>) {
        let (node, group) = (&self.function.nodes()[number], self.groups.len());
        let len = match kind {
            None => Dim::ZERO,
            Some(FusionKind::Rows(_)) => self.operand_len(number, 0),
            Some(_) if as_frame(node).is_some() => self.operand_len(number, 0),
            Some(_) => self.len(number),
        };
        self.groups.push(Group {
            root: number,
            kind,
            members: Vec::new(),
            other_outputs: Vec::new(),
            len,
            ops: 0,
            lanes: Lanes::Any,
        });
        if kind.is_some() && !self.reads_what_it_updates(node) {
            return self.inline(number, Access::aligned(group));
        }
        self.groups[group].members.push(number);
        node.operands
            .iter()
            .for_each(|operand| self.accesses[operand.index()].push(Access::stored(group)));
    }

    /// Such an update could not be made in place if it were fused with what computes it.
    fn reads_what_it_updates(&self, node: &Node) -> bool {
        let (updated, others) = node.operands.split_at(updated_operands(node).end);
        let source = |mut value: Value| {
            while let Some(Node { op: Op::Reshape(_), operands, .. }) = self.function.node(value) {
                value = operands[0];
            }
            value
        };
        let updated: SmallVec<[Value; 2]> = updated.iter().map(|&value| source(value)).collect();
        let mut frontier = if updated.is_empty() { Vec::new() } else { others.to_vec() };
        let mut seen = rustc_hash::FxHashSet::default();
        while let Some(value) = frontier.pop().filter(|_| seen.len() < MOST_OPS) {
            if updated.contains(&value) {
                return true;
            }
            let fusible = self
                .function
                .node_index(value)
                .filter(|&n| self.node(n).op.is_view() || self.is_simple(n));
            if let Some(number) = fusible.filter(|_| seen.insert(value)) {
                frontier.extend_from_slice(&self.node(number).operands);
            }
        }
        false
    }

    fn inline(&mut self, number: usize, access: Access) {
        let leads = match self.kind(access.group) {
            Some(FusionKind::Rows(_)) => self.is_row_reduction(number),
            Some(FusionKind::Loop) => {
                self.groups[access.group].root == number && self.is_framed(access.group)
            }
            _ => false,
        };
        let lanes = self.lanes(number);
        let (node, group) = (&self.function.nodes()[number], &mut self.groups[access.group]);
        if group.lanes == Lanes::Any {
            group.lanes = lanes;
        }
        if group.members.last() != Some(&number) {
            group.members.push(number);
        }
        group.ops += match node.op {
            Op::Constant(_) => 0,
            Op::Broadcast(_) if self.function.ty(node.operands[0]).len() == 1 => 0,
            // Unrolled, it multiplies the work of everything before it.
            Op::Reduce(_) if group.root != number => MOST_OPS / 4,
            _ => 1,
        };
        for (position, operand) in node.operands.iter().enumerate() {
            self.accesses[operand.index()].push(access.through(
                self.function,
                number,
                position,
                leads,
            ));
        }
    }
}
