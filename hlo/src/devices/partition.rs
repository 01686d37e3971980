//! From a function of whole tensors to that of one device.
//!
//! Splits flow forwards. An op keeps those of its operands that its [factors](super::factors) allow, and the
//! operands are gathered along the others. So any op can be partitioned, at worst by running whole on each device.

use std::cell::RefCell;

use super::factors::{Factor, Factors, factors};
use super::reshard::Block;
use super::{Collectives, Groups, Interface, Mark, Partitioned, Sharding, Split, Tiling};
use crate::ops::{Case, CustomCall, Foreign, Reshape, Setting, While};
use crate::{Builder, Dim, Dims, ElementType, Function, Node, Op, Result, Shape, Tensor, require};

/// A loop is built again if its body splits what it carries. Loops within more than so many are not.
const MOST_RETRIED_DEPTH: usize = 4;

/// `interface` has a sharding for each parameter and result.
pub fn partition(
    function: &Function,
    interface: &Interface,
    devices: usize,
) -> Result<Partitioned> {
    let builder = Builder::new();
    let mut blocks = Vec::new();
    for (ty, sharding) in function.types(function.parameters()).iter().zip(&interface.parameters) {
        let tiling = sharding.tiling();
        blocks.push(Block { local: builder.parameter(local_type(ty, &tiling)?), tiling });
    }
    let inspected = Inspected::default();
    let device = Device::new(&builder, devices, 0, &inspected);
    let with = device.collectives;
    for (block, Sharding { unreduced, order, .. }) in blocks.iter_mut().zip(&interface.parameters) {
        block.local = with
            .permute(block.local, |place| Some(order.as_ref().map_or(place, |order| order[place])));
        block.local =
            unreduced.iter().fold(block.local, |x, (split, op)| with.reduce_along(x, split, *op));
    }
    let mut settled = interface.clone();
    let mut results = Vec::new();
    for (block, sharding) in device.run(function, blocks)?.iter().zip(&mut settled.results) {
        local_type(&block.local.ty().with_dims(&Dim::all(&block.dims())), &sharding.tiling())?;
        let taken = sharding.unreduced.iter().map(|unreduced| Some(unreduced.0.clone()));
        let tiling = block.granted(&Vec::from_iter(sharding.splits.iter().cloned().chain(taken)));
        let x = with.reshard(block, &tiling);
        let x =
            sharding.unreduced.iter().fold(x, |x, (split, op)| with.spread_along(x, split, *op));
        results.push(with.permute(x, |device| Some(sharding.place(device))));
        sharding.splits = tiling.into_iter().map(Some).collect();
    }
    Ok(Partitioned {
        function: builder.finish(&results)?,
        interface: settled,
        inspected: inspected.take(),
    })
}

pub(super) fn local_type(ty: &Shape, tiling: &[Split]) -> Result<Shape> {
    let mut local = ty.needed()?;
    require!(tiling.len() == ty.rank(), "{ty} cannot have a sharding of {} axes", tiling.len());
    for (size, count) in local.dims.iter_mut().zip(tiling.iter().map(Split::count)) {
        require!(
            size.is_multiple_of(count),
            "{count} devices cannot share an axis of {size} in {ty} evenly"
        );
        *size /= count;
    }
    Ok(local.into())
}

type Inspected = RefCell<Vec<(Setting, Sharding)>>;

/// Builds one function or region.
#[derive(Clone, Copy)]
struct Device<'b> {
    builder: &'b Builder,
    collectives: Collectives<'b>,
    depth: usize,
    inspected: &'b Inspected,
}

impl<'b> Device<'b> {
    /// Its number is the next parameter.
    fn new(builder: &'b Builder, devices: usize, depth: usize, inspected: &'b Inspected) -> Self {
        let number = builder.parameter(Shape::scalar(ElementType::U32));
        Self { builder, collectives: Collectives { devices, number }, depth, inspected }
    }

    fn run(self, function: &Function, arguments: Vec<Block<'b>>) -> Result<Vec<Block<'b>>> {
        let mut blocks = vec![None; function.value_count()];
        function
            .parameters()
            .iter()
            .zip(arguments)
            .for_each(|(x, block)| blocks[x.index()] = Some(block));
        let find = |blocks: &[Option<Block<'b>>], values: &[crate::Value]| {
            Vec::from_iter(
                values.iter().map(|x| blocks[x.index()].clone().expect("operands come first")),
            )
        };
        for node in function.nodes() {
            self.builder.set_location(node.location);
            let results = self.node(function, node, &find(&blocks, &node.operands));
            self.builder.status()?;
            node.results().zip(results?).for_each(|(x, block)| blocks[x.index()] = Some(block));
        }
        Ok(find(&blocks, function.results()))
    }

    fn node(
        self,
        function: &Function,
        node: &Node,
        operands: &[Block<'b>],
    ) -> Result<Vec<Block<'b>>> {
        let locals = || Vec::from_iter(operands.iter().map(|block| block.local));
        match &node.op {
            op if let Some(mark) = op.extension() => Ok(vec![self.mark(mark, operands.first())]),
            Op::While(op) => self.repeat(op, operands),
            Op::Case(op) => self.branch(op, operands),
            Op::Reshape(op) => Ok(vec![self.reshape(op, &operands[0])]),
            Op::Barrier(_) => {
                let tilings = operands.iter().map(|block| block.tiling.clone());
                self.add(node.op.clone(), &locals(), tilings)
            }
            Op::CustomCall(call) if let Some(foreign) = Foreign::of_call(call) => {
                match (&*foreign.target, foreign.device, operands) {
                    (Foreign::ON_BLOCKS, ..) if call.results.is_empty() => {
                        self.add(node.op.clone(), &locals(), [])
                    }
                    (Foreign::INSPECTION, _, [block])
                        if call.results == [function.ty(node.operands[0]).to_type()] =>
                    {
                        let splits = block.tiling.iter().cloned().map(Some).collect();
                        let mut inspected = self.inspected.borrow_mut();
                        // A loop that is built again asks again.
                        inspected.retain(|earlier| earlier.0 != foreign.attributes);
                        inspected
                            .push((foreign.attributes, Sharding { splits, ..Sharding::default() }));
                        Ok(operands.into())
                    }
                    (_, Some(device), _) => self.call_on_one(call, device, operands),
                    _ => self.by_factors(function, node, operands),
                }
            }
            _ => self.by_factors(function, node, operands),
        }
    }

    fn add(
        self,
        op: impl Into<Op>,
        operands: &[Tensor<'b>],
        tilings: impl IntoIterator<Item = Tiling>,
    ) -> Result<Vec<Block<'b>>> {
        let results = self.builder.try_add(op, operands)?.into_iter().zip(tilings);
        Ok(results.map(|(local, tiling)| Block { local, tiling }).collect())
    }

    fn with_tiling(self, block: &Block<'b>, tiling: Tiling) -> Block<'b> {
        Block { local: self.collectives.reshard(block, &tiling), tiling }
    }

    fn gathered(self, block: &Block<'b>) -> Tensor<'b> {
        self.collectives.reshard(block, &Block::whole(block.local).tiling)
    }

    fn by_factors(
        self,
        function: &Function,
        node: &Node,
        operands: &[Block<'b>],
    ) -> Result<Vec<Block<'b>>> {
        let tensors = node.operands.iter().copied().chain(node.results());
        let mut tilings =
            Vec::from_iter(tensors.map(|x| vec![Split::default(); function.ty(x).rank()]));
        let is_split =
            operands.iter().flat_map(|block| &block.tiling).any(|split| !split.is_whole());
        let Factors { kept, reduced, combine } =
            if is_split { factors(function, node) } else { Factors::default() };
        let mut taken = Vec::<Split>::new();
        let mut choose = |factors: &[Factor]| {
            let mut chosen = vec![Split::default(); factors.len()];
            for (number, block) in operands.iter().enumerate() {
                for (factor, choice) in factors.iter().zip(&mut chosen) {
                    let Some(&(_, axis)) = factor.iter().find(|pair| pair.0 == number) else {
                        continue;
                    };
                    let Some(finer) = block.tiling[axis].within(choice) else { continue };
                    let [finer, _] =
                        finer.finest_cut(|own| taken.iter().all(|other| !own.overlaps(other)));
                    *choice = Split::nested([&*choice, &finer]);
                    taken.push(finer);
                }
            }
            for (factor, choice) in factors.iter().zip(&chosen) {
                factor.iter().for_each(|&(tensor, axis)| tilings[tensor][axis] = choice.clone());
            }
            Split::nested(&chosen)
        };
        choose(&kept);
        let partial =
            combine.map(|op| (choose(&reduced), op)).filter(|partial| !partial.0.is_whole());

        let mut locals = Vec::from_iter(
            operands
                .iter()
                .zip(&tilings)
                .map(|(block, tiling)| self.collectives.reshard(block, tiling)),
        );
        let (mut op, results) = (node.op.clone(), tilings.split_off(operands.len()));
        let divide = |sizes: &mut [Dim], tiling: &[Split]| {
            sizes.iter_mut().zip(tiling).for_each(|(size, split)| *size = *size / split.count())
        };
        match &mut op {
            Op::Broadcast(op) => divide(&mut op.dims, &results[0]),
            Op::Slice(op) => divide(&mut op.limits, &tilings[0]),
            Op::DynamicSlice(op) => divide(&mut op.sizes, &tilings[0]),
            Op::Gather(gather) => {
                let mut tiling = tilings[0].clone();
                gather
                    .axes
                    .operand_batching
                    .iter()
                    .for_each(|&axis| tiling[axis] = Split::default());
                divide(&mut gather.sizes, &tiling)
            }
            Op::CustomCall(call) => {
                for (ty, tiling) in call.results.iter_mut().zip(&results) {
                    *ty = local_type(&Shape::from(&*ty), tiling)?.to_type();
                }
            }
            Op::Scatter(_) if let Some((split, op)) = &partial => {
                locals[0] = self.collectives.spread_along(locals[0], split, *op)
            }
            _ => {}
        }
        let mut results = self.add(op, &locals, results)?;
        if let Some((split, op)) = partial {
            results[0].local = self.collectives.reduce_along(results[0].local, &split, op);
        }
        Ok(results)
    }

    /// Within each run of axes that it joins or parts, blocks stay if they are contiguous on both sides.
    fn reshape(self, op: &Reshape, block: &Block<'b>) -> Block<'b> {
        let (from, to) = (block.dims(), Dims::from_iter(op.dims.iter().map(|size| size.number())));
        let mut tilings = [from.len(), to.len()].map(|rank| vec![Split::default(); rank]);
        let (mut i, mut j) = (0, 0);
        while i < from.len() && j < to.len() && !from.contains(&0) {
            let (start, mut sizes) = ([i, j], [from[i], to[j]]);
            (i, j) = (i + 1, j + 1);
            while sizes[0] != sizes[1] {
                match sizes[0] < sizes[1] {
                    true => (sizes[0], i) = (sizes[0] * from[i], i + 1),
                    false => (sizes[1], j) = (sizes[1] * to[j], j + 1),
                }
            }
            let last = (start[0]..i)
                .find(|&axis| block.tiling[axis].count() < from[axis])
                .unwrap_or(i - 1);
            let runs = [&from[start[0]..i], &to[start[1]..j]];
            let [split, _] = Split::nested(&block.tiling[start[0]..=last])
                .finest_cut(|split| runs.iter().all(|run| spread(split, run).is_some()));
            for side in 0..2 {
                let splits = spread(&split, runs[side]).expect("it was chosen to fit");
                tilings[side][start[side]..][..splits.len()].clone_from_slice(&splits);
            }
        }
        let [source, tiling] = tilings;
        let dims =
            Dims::from_iter(to.iter().zip(&tiling).map(|(size, split)| size / split.count()));
        Block { local: self.collectives.reshard(block, &source).reshape(&dims), tiling }
    }

    fn mark(self, mark: &Mark, operand: Option<&Block<'b>>) -> Block<'b> {
        let Some(block) = operand else { return Block::whole(self.collectives.number) };
        match mark {
            Mark::Constraint(wished) => self.with_tiling(block, block.granted(wished)),
            Mark::Enter { blocks, manual } => {
                let rest = |(own, outer): (&Split, &Split)| {
                    own.within(outer).filter(|rest| !rest.overlaps(manual)).unwrap_or_default()
                };
                let tiling = Tiling::from_iter(block.tiling.iter().zip(blocks).map(rest));
                Block { local: self.collectives.reshard(block, &nested(blocks, &tiling)), tiling }
            }
            Mark::Leave(blocks) => {
                Block { local: block.local, tiling: nested(blocks, &block.tiling) }
            }
            Mark::First | Mark::Number => Block::whole(self.fetch(self.gathered(block), 0)),
        }
    }

    /// One device's value, on all.
    fn fetch(self, x: Tensor<'b>, device: usize) -> Tensor<'b> {
        let devices = self.collectives.devices;
        let members = (0..devices).map(|rank| (device + rank) % devices).collect();
        self.collectives.broadcast(x, &Groups::new(devices, [members]))
    }

    fn call_on_one(
        self,
        call: &CustomCall,
        device: usize,
        operands: &[Block<'b>],
    ) -> Result<Vec<Block<'b>>> {
        let arguments = Vec::from_iter(operands.iter().map(|block| self.gathered(block)));
        let types = Vec::from_iter(arguments.iter().map(|x| x.ty()));
        let calling = Builder::try_function(&types, |builder, arguments| {
            builder.set_location(self.builder.location());
            Ok(builder.try_add(call.clone(), arguments)?.into_vec())
        })?;
        let idle = Builder::function(&types, |builder, _| {
            call.results.iter().map(|ty| builder.zeros(ty)).collect()
        })?;
        let index = self.collectives.number.ne(device).convert(ElementType::I32);
        let case = Case { branches: vec![calling.into(), idle.into()] };
        let results = self.builder.try_add(case, &[&[index], &arguments[..]].concat())?;
        Ok(results.into_iter().map(|x| Block::whole(self.fetch(x, device))).collect())
    }

    /// Partitions a region into a builder of its own, for arguments like these.
    fn region<'r>(
        self,
        builder: &'r Builder,
        region: &Function,
        arguments: &[Block],
    ) -> Result<(Device<'r>, Vec<Block<'r>>)>
    where
        'b: 'r,
    {
        let like = |block: &Block| Block {
            local: builder.parameter(block.local.ty()),
            tiling: block.tiling.clone(),
        };
        let arguments = arguments.iter().map(like).collect();
        let inner = Device::new(builder, self.collectives.devices, self.depth + 1, self.inspected);
        Ok((inner, inner.run(region, arguments)?))
    }

    fn finish(self, results: &[Block<'b>], tilings: &[Tiling]) -> Result<crate::Region> {
        let results = results
            .iter()
            .zip(tilings)
            .map(|(block, tiling)| self.collectives.reshard(block, tiling));
        Ok(self.builder.finish(&Vec::from_iter(results))?.into())
    }

    fn passed(self, operands: &[Block<'b>]) -> Vec<Tensor<'b>> {
        operands.iter().map(|block| block.local).chain([self.collectives.number]).collect()
    }

    fn repeat(self, op: &While, operands: &[Block<'b>]) -> Result<Vec<Block<'b>>> {
        let mut operands = operands.to_vec();
        loop {
            let builders = [Builder::new(), Builder::new()];
            let (inner, results) = self.region(&builders[0], &op.body, &operands)?;
            let mut is_changed = false;
            // What is whole takes the first tiling that the body gives it, so this ends.
            for (block, result) in
                operands.iter_mut().zip(&results).filter(|_| self.depth < MOST_RETRIED_DEPTH)
            {
                if block.tiling.iter().all(Split::is_whole) && block.tiling != result.tiling {
                    (*block, is_changed) = (self.with_tiling(block, result.tiling.clone()), true);
                }
            }
            if !is_changed {
                let tilings = Vec::from_iter(
                    operands[..results.len()].iter().map(|block| block.tiling.clone()),
                );
                let (tester, goes_on) = self.region(&builders[1], &op.condition, &operands)?;
                let op = While {
                    condition: tester.finish(&goes_on, &[Vec::new()])?,
                    body: inner.finish(&results, &tilings)?,
                };
                return self.add(op, &self.passed(&operands), tilings);
            }
        }
    }

    fn branch(self, op: &Case, operands: &[Block<'b>]) -> Result<Vec<Block<'b>>> {
        let builders = Vec::from_iter(op.branches.iter().map(|_| Builder::new()));
        let built = builders
            .iter()
            .zip(&op.branches)
            .map(|(builder, region)| self.region(builder, region, &operands[1..]));
        let built: Vec<_> = built.collect::<Result<_>>()?;
        let finest = |position: usize| {
            let tilings = built.iter().rev().map(|(_, results)| &results[position].tiling);
            tilings
                .max_by_key(|&tiling| Split::nested(tiling).count())
                .expect("there is a branch")
                .clone()
        };
        let tilings = Vec::from_iter((0..built[0].1.len()).map(finest));
        let branches = built
            .iter()
            .map(|(inner, results)| inner.finish(results, &tilings))
            .collect::<Result<_>>()?;
        self.add(Case { branches }, &self.passed(operands), tilings)
    }
}

fn nested(outer: &[Split], inner: &[Split]) -> Tiling {
    outer.iter().zip(inner).map(|(outer, inner)| Split::nested([outer, inner])).collect()
}

/// The splits of some axes that give the same blocks as `split` does of their product.
fn spread(split: &Split, sizes: &[usize]) -> Option<Tiling> {
    let mut rest = split.clone();
    let take = |&size: &usize| {
        let count = size.min(rest.count());
        let [own, others] = rest.cut(count).filter(|_| size.is_multiple_of(count))?;
        rest = others;
        Some(own)
    };
    sizes.iter().map(take).collect::<Option<_>>().filter(|_| rest.is_whole())
}
