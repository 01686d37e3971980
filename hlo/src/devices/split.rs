//! How devices share out one axis of a tensor. It does not depend on the names or the shape of a mesh.

use smallvec::SmallVec;

/// A digit of a device's number: `number / stride % size`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Axis {
    pub stride: usize,
    pub size: usize,
}

impl Axis {
    fn span(self) -> usize {
        self.stride * self.size
    }
}

/// Digits, most significant first, that together number the block that a device holds. Equal splits
/// have equal digits.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Split(SmallVec<[Axis; 2]>);

/// A split for each axis of a tensor. No two overlap.
pub type Tiling = Vec<Split>;

impl Split {
    pub fn new(axes: impl IntoIterator<Item = Axis>) -> Self {
        let mut merged = SmallVec::<[Axis; 2]>::new();
        for axis in axes.into_iter().filter(|axis| axis.size > 1) {
            match merged.last_mut() {
                Some(last) if last.stride == axis.span() => {
                    *last = Axis { stride: axis.stride, size: last.size * axis.size }
                }
                _ => merged.push(axis),
            }
        }
        Self(merged)
    }

    /// Each of them within the blocks of the one before.
    pub fn nested<'s>(splits: impl IntoIterator<Item = &'s Self>) -> Self {
        Self::new(splits.into_iter().flat_map(Self::axes))
    }

    pub fn axes(&self) -> impl DoubleEndedIterator<Item = Axis> {
        self.0.iter().copied()
    }

    pub fn count(&self) -> usize {
        self.axes().map(|axis| axis.size).product()
    }

    pub fn is_whole(&self) -> bool {
        self.0.is_empty()
    }

    pub fn coordinate(&self, device: usize) -> usize {
        self.axes().fold(0, |number, axis| number * axis.size + device / axis.stride % axis.size)
    }

    /// The device with this coordinate that is like `device` in all other digits.
    pub fn peer(&self, mut device: usize, mut coordinate: usize) -> usize {
        for Axis { stride, size } in self.axes().rev() {
            device = device - device / stride % size * stride + coordinate % size * stride;
            coordinate /= size;
        }
        device
    }

    /// Whether some pair of blocks would be on no device.
    pub fn overlaps(&self, other: &Self) -> bool {
        let is_above = |a: Axis, b: Axis| a.stride.is_multiple_of(b.span());
        self.axes().any(|a| other.axes().any(|b| !is_above(a, b) && !is_above(b, a)))
    }

    /// The split into `count` blocks that this one refines, and what it does within those.
    pub fn cut(&self, mut count: usize) -> Option<[Self; 2]> {
        let mut parts = [const { Vec::new() }; 2];
        for Axis { stride, size } in self.axes() {
            let upper = count.min(size);
            (count.is_multiple_of(upper) && size.is_multiple_of(upper)).then_some(())?;
            parts[0].push(Axis { stride: stride * (size / upper), size: upper });
            parts[1].push(Axis { stride, size: size / upper });
            count /= upper;
        }
        (count == 1).then(|| parts.map(Self::new))
    }

    /// The finest [cut](Self::cut) whose first part `suits`, or else the one that has all in the second.
    pub fn finest_cut(&self, suits: impl Fn(&Self) -> bool) -> [Self; 2] {
        let mut cuts = (2..=self.count()).rev().filter_map(|count| self.cut(count));
        cuts.find(|cut| suits(&cut[0])).unwrap_or_else(|| [Self::default(), self.clone()])
    }

    /// What this does within the blocks of `outer`, if it refines that.
    pub fn within(&self, outer: &Self) -> Option<Self> {
        self.cut(outer.count()).and_then(|[first, rest]| (first == *outer).then_some(rest))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const X: Axis = Axis { stride: 6, size: 2 };
    const Y: Axis = Axis { stride: 2, size: 3 };
    const Z: Axis = Axis { stride: 1, size: 2 };

    #[test]
    fn meshes_of_other_shapes_agree() {
        let all = Split::new([X, Y, Z]);
        assert_eq!(all, Split::new([Axis { stride: 1, size: 12 }]));
        assert_eq!(all.within(&Split::new([X])), Some(Split::new([Y, Z])));
        assert_eq!(all.within(&Split::new([Y])), None);
        assert!(Split::new([Y]).overlaps(&Split::new([Axis { stride: 3, size: 2 }])));
        assert!(!Split::new([Y]).overlaps(&Split::new([Z, X])));
    }

    #[test]
    fn a_peer_differs_only_in_the_split() {
        let (split, other) = (Split::new([Z, X]), Split::new([Y]));
        for (device, coordinate) in (0..12).flat_map(|device| (0..4).map(move |own| (device, own)))
        {
            let peer = split.peer(device, coordinate);
            assert_eq!(split.coordinate(peer), coordinate);
            assert_eq!(other.coordinate(peer), other.coordinate(device));
        }
    }
}
