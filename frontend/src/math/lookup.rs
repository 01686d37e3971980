//! Tables whose integer keys ascend, so that a lookup is a binary search.

use hlo::{Dim, Literal, Result, Tensor};

use super::compaction::Groups;
use super::indexing::{index_type, never_empty, positions, take};
use super::statistics::{Side, search};

#[derive(Clone, Copy)]
pub struct Table<'b> {
    pub keys: Tensor<'b>,
    /// A row for each key.
    pub values: Tensor<'b>,
}

impl<'b> Table<'b> {
    /// Equal keys stay in their order, and a lookup finds the first.
    pub fn sorted(self) -> Result<Self> {
        // An initializer is interpreted, and the interpreter sorts slowly.
        let order = match self.keys.as_constant() {
            Some(keys) => {
                let mut order = Vec::from_iter(0..keys.ty().len());
                order.sort_by_cached_key(|&position| keys.i128(position));
                let ty = keys.ty().with_element(index_type(order.len()));
                self.keys
                    .builder
                    .constant(Literal::from_i128s(ty, order.into_iter().map(|at| at as i128)))
            }
            None => Groups::new(self.keys.insert_axis(1))?.order,
        };
        Ok(Self { keys: take(self.keys, 0, order), values: take(self.values, 0, order) })
    }

    /// For each key, whether it differs from the one before.
    pub fn is_new(self) -> Tensor<'b> {
        let places = self.places();
        places.eq(0) | self.keys.ne(take(self.keys, 0, places - 1))
    }

    pub fn places(self) -> Tensor<'b> {
        positions(self.keys.convert(hlo::ElementType::I32), 0)
    }

    /// The row of each wanted key, or else `default`, and whether it is there.
    pub fn find(self, wanted: Tensor<'b>, default: Tensor<'b>) -> Result<[Tensor<'b>; 2]> {
        let row = wanted.reshape(&[Dim::ONE, wanted.count()]);
        let places = search(self.keys.insert_axis(0), row, Side::Left)?.reshape(&wanted.sizes());
        let is_found =
            places.lt(self.keys.count()) & take(never_empty(self.keys), 0, places).eq(wanted);
        let rows = take(never_empty(self.values), 0, places);
        let mask = is_found.broadcast(&rows.sizes(), &Vec::from_iter(0..wanted.rank()));
        Ok([mask.select(rows, default.broadcast_to(&rows.sizes())), is_found])
    }
}
