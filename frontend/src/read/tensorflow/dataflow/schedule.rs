//! The order of the nodes, and the context of each.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use hlo::{Error, Result, require};
use rustc_hash::FxHashMap;

use super::{Context, Graph, Kind, Node, ROOT, is_island, unstructured};
use crate::limits;
use crate::source::Value;

impl Graph<'_> {
    /// Finds the order, the contexts and the groups. Merges wait until nothing else can go, so that
    /// those of one conditional stay together, and a loop waits for all that enters it.
    pub(super) fn schedule(&mut self) -> Result<()> {
        let mut users = vec![Vec::new(); self.nodes.len()];
        let mut waits = vec![0; self.nodes.len()];
        let mut frames = FxHashMap::<String, (usize, Vec<usize>)>::default();
        for (number, count) in waits.iter_mut().enumerate() {
            let is_back_edge = |value: &Value| self.producer(*value, Kind::Next).is_some();
            let node = &self.nodes[number];
            let is_carried = node.kind == Kind::Merge && node.data.iter().any(is_back_edge);
            for input in node.inputs.iter().filter(|input| !(is_carried && is_back_edge(input))) {
                users[self.producers[input]].push(number);
                *count += 1;
            }
            if node.kind == Kind::Enter {
                frames.entry(frame_name(node)?).or_default().0 += 1;
            } else if is_carried {
                let swapped = is_back_edge(&node.data[0]);
                self.nodes[number].data.rotate_left(swapped.into());
                self.nodes[number].kind = Kind::Carried;
            }
        }
        let mut ready: BinaryHeap<_> =
            (0..waits.len()).filter(|&number| waits[number] == 0).map(Reverse).collect();
        let mut merges = BTreeMap::<_, Vec<usize>>::new();
        let mut position = 0;
        loop {
            let done = match ready.pop() {
                Some(Reverse(number)) if self.nodes[number].kind == Kind::Merge => {
                    let branch = self.place_merge(number)?;
                    let key = (Reverse(self.contexts[branch].depth), branch);
                    merges.entry(key).or_default().push(number);
                    continue;
                }
                Some(Reverse(number)) if self.nodes[number].kind == Kind::Enter => {
                    let (count, enters) =
                        frames.entry(frame_name(&self.nodes[number])?).or_default();
                    enters.push(number);
                    if enters.len() < *count {
                        continue;
                    }
                    self.place_loop(enters)?;
                    enters.clone()
                }
                Some(Reverse(number)) => self.place(number).map(|()| vec![number])?,
                None => match merges.pop_first() {
                    Some((_, group)) => {
                        group.iter().for_each(|&merge| self.nodes[merge].group = group[0]);
                        group
                    }
                    None => break,
                },
            };
            for number in done {
                position += 1;
                self.nodes[number].position = position;
                for &user in &users[number] {
                    waits[user] -= 1;
                    ready.extend((waits[user] == 0).then_some(Reverse(user)));
                }
            }
        }
        match self.nodes.iter().find(|node| node.position == 0) {
            Some(node) => Err(Error::new("this depends on a cycle of nodes").at(node.op.location)),
            None => Ok(()),
        }
    }

    /// The innermost context of the inputs of some nodes, which must lie within all the others.
    fn innermost(&self, numbers: &[usize]) -> Result<usize> {
        let inputs = || numbers.iter().flat_map(|&number| &self.nodes[number].inputs);
        let contexts = || inputs().map(|&input| self.context_of(input));
        let deepest =
            contexts().max_by_key(|&context| self.contexts[context].depth).unwrap_or(ROOT);
        let outwards = |&inner: &usize| (inner != ROOT).then(|| self.contexts[inner].parent);
        match contexts().all(|c| std::iter::successors(Some(deepest), outwards).any(|o| o == c)) {
            true => Ok(deepest),
            false => Err(unstructured(&self.nodes[numbers[0]])),
        }
    }

    fn nest(
        &mut self,
        parent: usize,
        predicate: Option<Value>,
        side: Option<bool>,
    ) -> Result<usize> {
        let depth = self.contexts[parent].depth + 1;
        if depth > limits::NESTING {
            return Err(limits::too_deep());
        }
        self.contexts.push(Context { parent, depth, predicate, side });
        Ok(self.contexts.len() - 1)
    }

    fn original(&self, value: Value) -> Value {
        *self.originals.get(&value).unwrap_or(&value)
    }

    fn note_copies(&mut self, number: usize) {
        let Node { op, kind, data, .. } = &self.nodes[number];
        let wrapped = op.regions.first().filter(|_| is_island(op)).map(|region| &region.ops[..]);
        let source = match wrapped {
            Some([only, end])
                if &*only.name == "tf.Identity" && end.operands[..] == [only.results.start] =>
            {
                only.operands.first()
            }
            _ if matches!(kind, Kind::Switch | Kind::Enter) || &*op.name == "tf.Identity" => {
                data.first()
            }
            _ => None,
        };
        if let Some(original) = source.map(|&source| self.original(source)) {
            self.originals.extend(op.results.clone().map(|copy| (copy, original)));
        }
    }

    fn place(&mut self, number: usize) -> Result<()> {
        self.note_copies(number);
        let node = &self.nodes[number];
        let mut context = match node.kind {
            Kind::Carried => self.context_of(node.data[0]),
            _ => self.innermost(&[number])?,
        };
        let is_loop = context != ROOT && self.contexts[context].side.is_none();
        match node.kind {
            Kind::Carried | Kind::LoopCond | Kind::Next | Kind::Exit if !is_loop => {
                return Err(unstructured(node));
            }
            Kind::LoopCond => self.contexts[context].predicate = Some(node.data[0]),
            Kind::Exit => {
                self.nodes[number].group = context;
                context = self.contexts[context].parent;
            }
            Kind::Switch
                if self.producer(self.original(node.data[1]), Kind::LoopCond).is_none() =>
            {
                let (predicate, results) = (self.original(node.data[1]), node.op.results.clone());
                // Switching again on the predicate of the branch that it is in leads nowhere new.
                let Context { parent, predicate: own, side, .. } = self.contexts[context];
                let outer = if side.is_some() && own == Some(predicate) { parent } else { context };
                if !self.branches.contains_key(&(outer, predicate)) {
                    let first = self.nest(outer, Some(predicate), Some(false))?;
                    self.nest(outer, Some(predicate), Some(true))?;
                    self.branches.insert((outer, predicate), first);
                }
                self.entered.extend(results.zip(self.branches[&(outer, predicate)]..));
            }
            _ => {}
        }
        self.nodes[number].context = context;
        Ok(())
    }

    fn place_loop(&mut self, enters: &[usize]) -> Result<()> {
        let parent = self.innermost(enters)?;
        let context = self.nest(parent, None, None)?;
        for &number in enters {
            self.note_copies(number);
            self.nodes[number].context = parent;
            // The token that follows the result is in the loop too.
            let results = &self.nodes[number].op.results;
            self.entered.extend((results.start..=results.end).map(|value| (value, context)));
        }
        Ok(())
    }

    /// Returns the context of the false side.
    fn place_merge(&mut self, number: usize) -> Result<usize> {
        let sides = [0, 1].map(|operand| self.context_of(self.nodes[number].data[operand]));
        let first = sides[0].min(sides[1]);
        if self.contexts[first].side != Some(false) || sides[0].abs_diff(sides[1]) != 1 {
            return Err(unstructured(&self.nodes[number]));
        }
        self.nodes[number].context = self.contexts[first].parent;
        Ok(first)
    }
}

fn frame_name(enter: &Node) -> Result<String> {
    let name = enter.op.attributes.text("frame_name").map_err(|e| e.at(enter.op.location))?;
    require!(!name.is_empty(), "a loop's frame has no name");
    Ok(name.into())
}
