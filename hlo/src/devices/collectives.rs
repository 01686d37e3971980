//! Collectives, as formulas around one library call that only moves pieces between devices.
//!
//! So compiled code does all arithmetic, in the order of a group's members, wherever they are.

use super::Split;
use crate::ops::{CustomCall, Padding, Setting};
use crate::{Dim, ElementType, Literal, Tensor, Type};

/// From this size on, each member of a group combines only its share of a tensor.
const LEAST_SHARED_BYTES: usize = 32 << 10;

/// Each device offers the pieces along its operand's first axis, and stacks one from each of its sources.
#[derive(Clone, Debug, PartialEq)]
pub struct Exchange {
    /// For each device. `None` stands for zeros.
    pub sources: Vec<Vec<Option<usize>>>,
    /// The piece that each device takes.
    pub pieces: Vec<usize>,
}

impl Exchange {
    /// They all do the same. The name tells a reader of the program what the call is for.
    pub const TARGETS: [&str; 6] = [
        "hlolift.all-gather",
        "hlolift.all-to-all",
        "hlolift.all-reduce",
        "hlolift.reduce-scatter",
        "hlolift.collective-permute",
        "hlolift.collective-broadcast",
    ];

    /// A matrix with a row for each device: its piece, and then its sources.
    fn setting(&self) -> Setting {
        let ty = Type::new(ElementType::I32, &[self.pieces.len(), 1 + self.sources[0].len()]);
        let rows = self.pieces.iter().zip(&self.sources);
        let entries =
            rows.flat_map(|(&piece, own)| [Some(piece)].into_iter().chain(own.iter().copied()));
        let table = Literal::from_i128s(ty, entries.map(|entry| entry.map_or(-1, |x| x as i128)));
        Setting::Dictionary([("routes".into(), Setting::Tensor(table))].into())
    }

    /// `None` unless the call's types and its table agree.
    pub fn of_call(call: &CustomCall, operands: &[Type]) -> Option<Self> {
        let (Setting::Dictionary(options), [offered, _], [taken]) =
            (&call.config, operands, &call.results[..])
        else {
            return None;
        };
        let Some(Setting::Tensor(table)) = options.get("routes") else { return None };
        let (&[devices, width], &count) = (&table.ty().dims[..], offered.dims.first()?) else {
            return None;
        };
        (*taken == offered.with_dims(&[&[width.checked_sub(1)?], &offered.dims[1..]].concat()))
            .then_some(())?;
        let entry =
            |device: usize, place: usize| usize::try_from(table.i128(device * width + place)).ok();
        let sources = |device| Vec::from_iter((1..width).map(|place| entry(device, place)));
        let pieces = (0..devices).map(|device| entry(device, 0).filter(|&piece| piece < count));
        let exchange = Self {
            sources: (0..devices).map(sources).collect(),
            pieces: pieces.collect::<Option<_>>()?,
        };
        exchange
            .sources
            .iter()
            .flatten()
            .flatten()
            .all(|&source| source < devices)
            .then_some(exchange)
    }
}

/// For each device, the members of its group. One that is in no group has none.
#[derive(Clone)]
pub struct Groups(Vec<std::rc::Rc<[usize]>>);

impl Groups {
    /// Each member is below `devices`.
    pub fn new(devices: usize, groups: impl IntoIterator<Item = Vec<usize>>) -> Self {
        let mut all = vec![std::rc::Rc::default(); devices];
        for group in groups.into_iter().map(std::rc::Rc::<[_]>::from) {
            group.iter().for_each(|&member| all[member] = group.clone());
        }
        Self(all)
    }

    /// The devices that differ only in their blocks of a split.
    pub fn along(devices: usize, split: &Split) -> Self {
        let firsts = (0..devices).filter(|&device| split.coordinate(device) == 0);
        Self::new(
            devices,
            firsts.map(|first| (0..split.count()).map(|own| split.peer(first, own)).collect()),
        )
    }

    /// That of the largest.
    pub fn size(&self) -> usize {
        self.0.iter().map(|group| group.len()).max().unwrap_or(0)
    }

    /// Whether all devices are in groups of one size.
    pub fn are_even(&self) -> bool {
        self.0.iter().all(|group| group.len() == self.0[0].len())
    }

    fn rank(&self, device: usize) -> usize {
        self.0[device].iter().position(|&member| member == device).unwrap_or(0)
    }
}

#[derive(Clone, Copy)]
pub struct Collectives<'b> {
    pub devices: usize,
    /// This device's. Each call takes it, and so none is mistaken for work on constants.
    pub number: Tensor<'b>,
}

/// From what the earlier members give and what the next does.
type Combine<'c, 'b> = &'c dyn Fn(Tensor<'b>, Tensor<'b>) -> Tensor<'b>;

impl<'b> Collectives<'b> {
    /// This device's block of a split.
    pub fn coordinate(self, split: &Split) -> Tensor<'b> {
        let add_digit = |sum: Tensor<'b>, axis: super::Axis| {
            sum * axis.size + self.number / axis.stride % axis.size
        };
        split.axes().fold(self.number.full_like(0), add_digit)
    }

    fn own_entry(self, entry: impl Fn(usize) -> usize) -> Tensor<'b> {
        let ty = Type::new(ElementType::I32, &[self.devices]);
        let table = Literal::from_i128s(ty, (0..self.devices).map(|device| entry(device) as i128));
        self.number.builder.constant(table).dynamic_slice(&[self.number], &[1]).to_scalar()
    }

    fn exchange(self, name: &str, pieces: Tensor<'b>, exchange: Exchange) -> Tensor<'b> {
        let mut ty = pieces.fixed_ty();
        ty.dims[0] = exchange.sources[0].len();
        if ty.is_empty() {
            return pieces.builder.zeros(ty);
        }
        let (target, config) = (format!("hlolift.{name}"), exchange.setting());
        let call = CustomCall { target, config, results: vec![ty], has_side_effect: false };
        pieces.builder.add(call, &[pieces, self.number])
    }

    /// The members' values along a new first axis, or with an axis `cut` just this device's share of each.
    fn stacked(self, name: &str, x: Tensor<'b>, groups: &Groups, cut: Option<usize>) -> Tensor<'b> {
        let size = groups.size();
        let pieces = cut.map_or_else(
            || x.insert_axis(0),
            |axis| {
                let dims = x.sizes();
                let parted =
                    [&dims[..axis], &[size.into(), dims[axis] / size], &dims[axis + 1..]].concat();
                x.reshape(&parted).transpose(&Vec::from_iter(
                    [axis].into_iter().chain((0..=dims.len()).filter(|&own| own != axis)),
                ))
            },
        );
        if size == 1 && groups.are_even() {
            return pieces;
        }
        let sources =
            groups.0.iter().map(|group| (0..size).map(|rank| group.get(rank).copied()).collect());
        let taken = (0..self.devices).map(|device| cut.map_or(0, |_| groups.rank(device)));
        self.exchange(
            name,
            pieces,
            Exchange { sources: sources.collect(), pieces: taken.collect() },
        )
    }

    pub fn all_gather(self, x: Tensor<'b>, axis: usize, groups: &Groups) -> Tensor<'b> {
        joined(self.stacked("all-gather", x, groups, None), axis)
    }

    pub fn all_to_all(self, x: Tensor<'b>, [cut, join]: [usize; 2], groups: &Groups) -> Tensor<'b> {
        joined(self.stacked("all-to-all", x, groups, Some(cut)), join)
    }

    pub fn reduce_scatter(
        self,
        x: Tensor<'b>,
        axis: usize,
        groups: &Groups,
        combine: Combine<'_, 'b>,
    ) -> Tensor<'b> {
        self.folded(self.stacked("reduce-scatter", x, groups, Some(axis)), groups, combine)
    }

    pub fn all_reduce(
        self,
        x: Tensor<'b>,
        groups: &Groups,
        combine: Combine<'_, 'b>,
    ) -> Tensor<'b> {
        let (size, len) = (groups.size(), x.len());
        if size <= 2 || !groups.are_even() || x.fixed_ty().bytes() < LEAST_SHARED_BYTES {
            return self.folded(self.stacked("all-reduce", x, groups, None), groups, combine);
        }
        let padding = Padding::edges(0, len.next_multiple_of(size) - len);
        let flat = x.reshape(&[len]).pad(x.builder.zeros(Type::scalar(x.element())), &[padding]);
        let share = self.folded(self.stacked("all-reduce", flat, groups, Some(0)), groups, combine);
        joined(self.stacked("all-reduce", share, groups, None), 0)
            .slice_axis(0, 0..len)
            .reshape(&x.sizes())
    }

    fn folded(self, stack: Tensor<'b>, groups: &Groups, combine: Combine<'_, 'b>) -> Tensor<'b> {
        let members = (!groups.are_even()).then(|| self.own_entry(|device| groups.0[device].len()));
        (1..groups.size()).fold(stack.index_axis(0, 0), |total, rank| {
            let more = combine(total, stack.index_axis(0, rank));
            members.map_or(more, |members| members.gt(rank).select(more, total))
        })
    }

    /// The value on each device's source, or zeros.
    pub fn permute(self, x: Tensor<'b>, source: impl Fn(usize) -> Option<usize>) -> Tensor<'b> {
        self.fetch("collective-permute", x, source)
    }

    /// The value on the first member of the group.
    pub fn broadcast(self, x: Tensor<'b>, groups: &Groups) -> Tensor<'b> {
        self.fetch("collective-broadcast", x, |device| groups.0[device].first().copied())
    }

    /// The same for a member whose rank is known only at run time.
    pub fn broadcast_from(self, x: Tensor<'b>, root: Tensor<'b>, groups: &Groups) -> Tensor<'b> {
        let (stack, mut starts) =
            (self.stacked("collective-broadcast", x, groups, None), vec![root]);
        starts.resize(x.rank() + 1, root.full_like(0));
        stack.dynamic_slice(&starts, &x.insert_axis(0).sizes()).remove_axis(0)
    }

    /// This device's place in its group.
    pub fn rank(self, groups: &Groups) -> Tensor<'b> {
        self.own_entry(|device| groups.rank(device))
    }

    fn fetch(
        self,
        name: &str,
        x: Tensor<'b>,
        source: impl Fn(usize) -> Option<usize>,
    ) -> Tensor<'b> {
        if (0..self.devices).all(|device| source(device).is_none()) {
            return x.builder.zeros(x.ty());
        } else if (0..self.devices).all(|device| source(device) == Some(device)) {
            return x;
        }
        let sources = (0..self.devices).map(|device| vec![source(device)]).collect();
        self.exchange(name, x.insert_axis(0), Exchange { sources, pieces: vec![0; self.devices] })
            .remove_axis(0)
    }
}

/// Concatenates the items of a stack along one of their axes.
fn joined(stack: Tensor<'_>, axis: usize) -> Tensor<'_> {
    let mut dims: Vec<Dim> = stack.sizes()[1..].into();
    dims[axis] *= stack.size(0);
    stack
        .transpose(&Vec::from_iter((1..=axis).chain([0]).chain(axis + 1..stack.rank())))
        .reshape(&dims)
}
