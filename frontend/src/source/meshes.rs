//! Meshes, and the attributes that name their axes.

use hlo::devices::{Axis, Sharding, Split};
use hlo::ops::Binary;
use hlo::{Error, Result, require};
use rustc_hash::FxHashMap;

use super::{Attribute, Attributes, Name};

/// A module's meshes by their symbols.
#[derive(Clone, Debug, Default)]
pub struct Meshes(pub FxHashMap<Name, Attribute>);

pub struct Mesh<'m> {
    axes: Vec<(&'m str, Axis)>,
    /// The device at each place, if the mesh lists them.
    pub devices: Vec<usize>,
}

fn fields(attribute: &Attribute) -> Result<&Attributes> {
    let unread = "several devices need Shardy's shardings, in a portable artifact";
    attribute.dictionary().ok_or_else(|| Error::new(unread))
}

fn items<'a>(attributes: &'a Attributes, name: &str) -> Result<&'a [Attribute]> {
    Ok(attributes.optional(name, "a list", Attribute::list)?.unwrap_or_default())
}

impl Meshes {
    /// That of a sharding or of some groups, which must have one device or all of the `partitions`.
    pub fn of<'m>(&'m self, user: &'m Attribute, partitions: usize) -> Result<Mesh<'m>> {
        let stated = fields(user)?.required("mesh", "a mesh", |mesh| match mesh.text() {
            Some(symbol) => self.0.get(symbol),
            None => Some(mesh),
        });
        let (stated, mut stride, mut axes) = (fields(stated?)?, 1usize, Vec::new());
        for axis in items(stated, "axes")?.iter().rev().map(fields) {
            let (name, size) =
                axis.and_then(|axis| Ok((axis.text("name")?, axis.size("size")?)))?;
            axes.insert(0, (name, Axis { stride, size }));
            stride = stride.saturating_mul(size);
        }
        require!(
            stride == 1 || stride == partitions,
            "a mesh has {stride} devices, but the program is compiled for {partitions}"
        );
        let devices = stated.sizes_or_empty("device_ids")?.into_vec();
        let mut sorted = devices.clone();
        sorted.sort_unstable();
        let is_one = axes.is_empty() && matches!(devices[..], [device] if device < partitions);
        require!(
            devices.is_empty() || is_one || sorted.into_iter().eq(0..partitions),
            "expected a mesh to have each of {partitions} devices once, found {devices:?}"
        );
        Ok(Mesh { axes, devices })
    }
}

impl Mesh<'_> {
    /// The one device of a mesh that stands for it alone.
    pub fn only_device(&self) -> Option<usize> {
        self.devices.first().copied().filter(|_| self.axes.is_empty())
    }

    /// From a name, or from a reference to an axis or a part of one.
    fn axis(&self, reference: &Attribute) -> Result<Axis> {
        let name = reference.text().map_or_else(|| fields(reference)?.text("name"), Ok)?;
        let found = self.axes.iter().find(|axis| axis.0 == name);
        let &(_, whole) =
            found.ok_or_else(|| Error::new(format!("the mesh has no axis {name:?}")))?;
        let Some(part) = reference.dictionary().and_then(|own| own.get("part")) else {
            return Ok(whole);
        };
        let (before, size) = (fields(part)?.size("pre_size")?, fields(part)?.size("size")?);
        let share = before.saturating_mul(size);
        require!(
            share > 0 && whole.size.is_multiple_of(share),
            "the axis {name:?} has no such part"
        );
        Ok(Axis { stride: whole.stride * (whole.size / share), size })
    }

    pub fn split(&self, references: &[Attribute]) -> Result<Split> {
        let axes: Vec<_> = references.iter().map(|own| self.axis(own)).collect::<Result<_>>()?;
        apart(&Vec::from_iter(axes.iter().map(|&axis| Split::new([axis]))))?;
        Ok(Split::new(axes))
    }

    /// The groups that `#stablehlo.replica_group_mesh_axes` stands for.
    pub fn groups(&self, attribute: &Attribute, partitions: usize) -> Result<Vec<Vec<usize>>> {
        let split = self.split(items(fields(attribute)?, "axes")?)?;
        let device = |place: usize| self.devices.get(place).copied().unwrap_or(place);
        let group =
            |first| (0..split.count()).map(|rank| device(split.peer(first, rank))).collect();
        Ok((0..partitions).filter(|&place| split.coordinate(place) == 0).map(group).collect())
    }

    pub fn sharding(&self, attribute: &Attribute, rank: usize) -> Result<Sharding> {
        let stated = fields(attribute)?;
        let split = |dimension: &Attribute| {
            let split = self.split(items(fields(dimension)?, "axes")?)?;
            Ok((!split.is_whole() || fields(dimension)?.flag_or("is_closed", true)?)
                .then_some(split))
        };
        let mut splits: Vec<_> =
            items(stated, "dimensions")?.iter().map(split).collect::<Result<_>>()?;
        if splits.is_empty() {
            splits.resize(rank, Some(Split::default()));
        }
        require!(
            splits.len() == rank,
            "expected a sharding of {rank} axes, found {}",
            splits.len()
        );
        let unreduced = self.split(items(stated, "unreduced")?)?;
        apart(&Vec::from_iter(splits.iter().flatten().chain([&unreduced]).cloned()))?;
        let reductions = [Binary::Add, Binary::Maximum, Binary::Minimum];
        let reduction = usize::try_from(stated.integer_or("reduction", 0)?)
            .ok()
            .and_then(|own| reductions.get(own));
        let &reduction =
            reduction.ok_or_else(|| Error::new("a sharding has an unknown reduction"))?;
        Ok(Sharding {
            splits,
            unreduced: (!unreduced.is_whole()).then_some((unreduced, reduction)),
            order: (!self.devices.is_sorted()).then(|| self.devices.clone()),
        })
    }
}

fn apart(splits: &[Split]) -> Result<()> {
    let repeats =
        (0..splits.len()).any(|i| splits[..i].iter().any(|other| other.overlaps(&splits[i])));
    require!(!repeats, "an axis of the mesh is used twice");
    Ok(())
}
