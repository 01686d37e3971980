//! Kernels that compute each element on its own: loop fusions, updates, concatenations and frames.

use hlo::ops::pick;
use hlo::{Node, Value};
use indices::Point;
use plan::fusion::frame;
use plan::schedule::{Frame, Piece, Sweep};

use super::Writer;
use super::nest::{self, Extent};
use crate::element::Store;
use crate::kernel::{Index, Val};

impl Writer<'_> {
    pub(super) fn sweep(&mut self, sweep: &Sweep, body: &mut dyn FnMut(&mut Self, &[Extent])) {
        sweep.nests.iter().for_each(|nest| self.each_tile(nest, body));
    }

    pub(super) fn map(&mut self, sweep: &Sweep) {
        self.sweep(sweep, &mut |s, tile| {
            s.store_results(&nest::points(&sweep.dims, tile, sweep.across, s.lanes()), &[], &[]);
        });
    }

    pub(super) fn update(&mut self, sweep: &Sweep, root: &Node) {
        let (whole, update) = (&self.e.ty(root.result()).dims, root.operands[1]);
        let origin = |s: &mut Self| {
            Index::linear(&s.e.starts(&root.operands[2..], whole, &s.e.ty(update).dims), whole)
        };
        self.write_window(sweep, &origin, &|s, point| s.e.at(update, point));
    }

    pub(super) fn concatenate(&mut self, pieces: &[Piece], values: &[Value]) {
        for (Piece { origin, sweep }, &value) in pieces.iter().zip(values) {
            self.write_window(sweep, &|_| (*origin).into(), &|s, point| s.e.at(value, point));
        }
    }

    pub(super) fn fill_frame(&mut self, Frame { task, edges }: &Frame) {
        let value = frame(self.e.function).expect("the first result is a pad").operands[1];
        self.each_tile(task, &mut |s, _| {
            for Piece { origin, sweep } in edges {
                s.write_window(sweep, &|_| (*origin).into(), &|s, _| {
                    s.e.at(value, &Point::scalar())
                });
            }
        });
    }

    pub(super) fn interleave(&mut self, sweep: &Sweep, pieces: &[Value]) {
        let (ty, count) = (self.e.ty(pieces[0]), pieces.len());
        self.sweep(sweep, &mut |s, tile| {
            let points = &nest::points(&sweep.dims, tile, sweep.across, s.lanes());
            let base = s.output(0).base;
            let values = s.together(points, |s, number| s.e.each(pieces, &points[number]));
            let stores = points.iter().zip(values).flat_map(|(point, values)| {
                values.into_iter().enumerate().map(move |(piece, value)| Store {
                    position: &point.position * count + piece,
                    lanes: point.lanes,
                    value,
                })
            });
            s.e.store_all(base, ty.element, stores.collect());
        });
    }

    /// Writes a part of the first result that starts at position `origin`.
    fn write_window(
        &mut self,
        sweep: &Sweep,
        origin: &dyn Fn(&mut Self) -> Index,
        element: &dyn Fn(&mut Self, &Point) -> Val,
    ) {
        let ty = self.e.ty(self.e.function.results()[0]);
        let strides = pick(&ty.strides(), &sweep.origins);
        self.sweep(sweep, &mut |s, tile| {
            let vectors = nest::vectors(tile, sweep.across, s.lanes());
            let points = nest::points(&sweep.dims, tile, sweep.across, s.lanes());
            let (origin, base) = (origin(s), s.output(0).base);
            let elements = s.together(&points, |s, number| vec![element(s, &points[number])]);
            let stores = vectors.iter().zip(elements).map(|((indices, lanes), elements)| {
                let position = indices
                    .iter()
                    .zip(&strides)
                    .fold(origin.clone(), |sum, (index, &stride)| sum.plus(index, stride));
                Store { position, lanes: *lanes, value: elements[0] }
            });
            s.e.store_all(base, ty.element, stores.collect());
        });
    }
}
