//! Layouts. Every tensor is in row-major order, so a layout is known by its rank.

use std::sync::LazyLock;

use hlolift::Type;

use crate::error::{Code, Error, Result};
use crate::ffi::{Lent, Out, Slice, Struct};

pub struct RowMajor(usize);

impl RowMajor {
    /// The host need not destroy it.
    pub fn of_rank(rank: usize) -> &'static Self {
        static ALL: LazyLock<Vec<RowMajor>> =
            LazyLock::new(|| (0..=Type::MAX_RANK).map(RowMajor).collect());
        &ALL[rank.min(Type::MAX_RANK)]
    }

    fn spelling(&self) -> String {
        format!("{{{}}}", Vec::from_iter((0..self.0).rev().map(|axis| axis.to_string())).join(","))
    }

    pub fn serialize(&self) -> Result<Lent<u8>> {
        Ok(Lent::new(self.spelling().into()))
    }

    /// Refuses a `mhlo.layout_mode` that asks for another.
    pub fn check_mode(&self, mode: &str) -> Result {
        match ["default", "auto", &self.spelling()].contains(&mode) {
            true => Ok(()),
            false => Err(Error::new(
                Code::UNIMPLEMENTED,
                format!("hlolift has only the row-major layout, and not {mode}"),
            )),
        }
    }
}

#[repr(C)]
pub struct AskDefault {
    _client_or_topology: usize,
    _element: i32,
    dims: Slice<i64>,
    layout: Out<&'static RowMajor>,
}

impl AskDefault {
    pub fn run(&mut self) -> Result {
        self.layout.write(RowMajor::of_rank(self.dims.get().len()));
        Ok(())
    }
}

/// A layout as the core of the API spells it.
#[repr(C)]
pub struct Layout {
    /// The other kind, strides, starts alike and is shorter.
    tiled: Struct<Tiled>,
    kind: i32,
}

#[repr(C)]
struct Tiled {
    minor_to_major: Slice<i64>,
    _tiles: [usize; 2],
    tile_count: usize,
}

impl Layout {
    const TILED: i32 = 0;

    pub fn of_rank(rank: usize) -> Struct<Self> {
        static AXES: [i64; Type::MAX_RANK] = {
            let (mut axes, mut position) = ([0; Type::MAX_RANK], 0);
            while position < axes.len() {
                axes[position] = (axes.len() - 1 - position) as i64;
                position += 1;
            }
            axes
        };
        let order = Slice::of(&AXES[AXES.len() - rank..]);
        let tiled = Struct::new(Tiled { minor_to_major: order, _tiles: [0; 2], tile_count: 0 });
        Struct::new(Self { tiled, kind: Self::TILED })
    }

    /// Where an axis of size 1 stands does not matter.
    pub fn check(layout: Option<&Struct<Self>>, dims: &[usize], code: Code) -> Result {
        let Some(Struct { fields: Self { tiled, kind }, .. }) = layout else { return Ok(()) };
        let order = tiled
            .fields
            .minor_to_major
            .get()
            .iter()
            .filter(|&&axis| dims.get(axis as usize) != Some(&1));
        if *kind == Self::TILED && tiled.fields.tile_count == 0 && order.is_sorted_by(|a, b| a > b)
        {
            return Ok(());
        }
        Err(Error::new(code, "hlolift's buffers have only the row-major layout"))
    }
}
