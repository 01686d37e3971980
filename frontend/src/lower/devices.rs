//! What lowering knows of the devices that a program is for.

use std::cell::Cell;

use hlo::devices::{Collectives, Grid, Interface, Mark, Sharding};
use hlo::{Result, require};

use super::{Entry, Source};
use crate::source::{Attribute, Attributes, Mesh, Module, Type};

#[derive(Default)]
pub(super) struct Copies {
    /// How many regions that are written for one device surround the current op.
    depth: Cell<usize>,
    pub are_needed: Cell<bool>,
}

impl<'b> Source<'b> {
    pub fn grid(&self) -> Grid {
        self.frame.context.composites.treatment.grid
    }

    pub fn mesh(&self, user: &'b Attribute) -> Result<Mesh<'b>> {
        self.frame.context.module.meshes.of(user, self.grid().partitions)
    }

    /// Each device must then run a copy of the program.
    pub fn collectives(&self) -> Collectives<'b> {
        let devices = self.grid().devices();
        self.scope.shared.copies.are_needed.set(true);
        let number = match devices {
            1 => self.builder.integer(hlo::ElementType::U32, 0),
            _ => self.builder.add(Mark::Number, &[]),
        };
        Collectives { devices, number }
    }

    /// Lowers code that is written for one device.
    pub fn by_hand<T>(&self, lower: impl FnOnce() -> T) -> T {
        let Copies { depth, are_needed } = &self.scope.shared.copies;
        are_needed.set(true);
        depth.set(depth.get() + 1);
        let lowered = lower();
        depth.set(depth.get() - 1);
        lowered
    }

    /// Whether the op stands for work that several devices do together.
    pub fn is_shared_by_devices(&self) -> bool {
        self.grid().partitions > 1 && self.scope.shared.copies.depth.get() == 0
    }
}

/// A parameter or a result of an entry, as a host of devices passes it.
pub struct Passed<'m> {
    /// `None` for a token.
    pub rank: Option<usize>,
    pub attributes: Option<&'m Attributes>,
}

impl Entry {
    /// The parameters and the results, with tuples flattened.
    pub fn passed<'m>(&self, module: &'m Module) -> Result<[Vec<Passed<'m>>; 2]> {
        let function = &module.functions()[self.position];
        let notes =
            function.attributes.get("res_attrs").and_then(Attribute::list).unwrap_or_default();
        let (mut parameters, mut results) = (Vec::new(), Vec::new());
        let add = |to: &mut Vec<_>, ty: &Type, attributes| -> Result<()> {
            to.extend((*ty == Type::Token).then_some(Passed { rank: None, attributes: None }));
            let rank = |ty: &&crate::source::TensorType| {
                Some(ty.dims.as_ref().map_or(0, |dims| dims.len()))
            };
            to.extend(Type::flatten([ty])?.iter().map(|ty| Passed { rank: rank(ty), attributes }));
            Ok(())
        };
        for parameter in &function.parameters {
            add(&mut parameters, &parameter.ty, Some(&parameter.attributes))?;
        }
        for (number, ty) in function.results.iter().enumerate() {
            add(&mut results, ty, notes.get(number).and_then(Attribute::dictionary))?;
        }
        Ok([parameters, results])
    }

    /// The shardings of its tensors.
    pub fn interface(&self, module: &Module, grid: Grid) -> Result<Interface> {
        let sharding = |rank: usize, attributes: Option<&Attributes>| {
            let find = |name| attributes.filter(|_| grid.partitions > 1)?.get(name);
            let older = find("mhlo.sharding")
                .and_then(Attribute::text)
                .filter(|&text| text != "{replicated}");
            require!(
                older.is_none() || find("sdy.sharding").is_some(),
                "the sharding {} is GSPMD's, and hlolift reads Shardy's: set `jax_use_shardy_partitioner`",
                older.unwrap_or_default()
            );
            let Some(stated) = find("sdy.sharding") else { return Ok(Sharding::open(rank)) };
            module.meshes.of(stated, grid.partitions)?.sharding(stated, rank)
        };
        let [parameters, results] = self.passed(module)?.map(|side| {
            side.into_iter()
                .filter_map(|own| Some(sharding(own.rank?, own.attributes)))
                .collect::<Result<_>>()
        });
        Ok(Interface { parameters: parameters?, results: results? })
    }
}
