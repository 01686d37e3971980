//! The ops that take as operands the sizes which their namesakes have as attributes.

use std::fmt::{self, Formatter};

use super::attributes::{array, attributes, list};
use super::sizes::integers;
use super::{Listing, Named, Printer, names, signature};
use crate::ops::WindowAxis;
use crate::{Dim, ElementType, Error, Function, Op, Result, Shape};

pub(super) struct Dynamic {
    name: &'static str,
    operands: Vec<Named>,
    attributes: Vec<(&'static str, String)>,
}

impl Dynamic {
    pub fn print(&self, out: &mut Formatter, results: &[Named]) -> fmt::Result {
        write!(out, "\"stablehlo.{}\"({})", self.name, names(&self.operands))?;
        if !self.attributes.is_empty() {
            let attributes =
                self.attributes.iter().map(|(name, value)| format!("{name} = {value}"));
            write!(out, " <{{{}}}>", list(attributes))?;
        }
        write!(out, " : {}", signature(&self.operands, results))
    }
}

impl Listing<'_> {
    /// Asks for the number of an open size that StableHLO has no way to leave open.
    pub fn check_open(function: &Function) -> Result<()> {
        for node in function.nested_nodes() {
            let size = match &node.op {
                Op::SelectAndScatter(_) => node.op.own_open_size(),
                // The function that it calls can see nothing of its caller.
                Op::ReduceWindow(op) if node.op.capture_count() > 0 || op.body.is_open() => {
                    node.op.own_open_size()
                }
                _ => None,
            };
            if let Some(size) = size {
                return Err(Error::needs_number(size).within(node.op.name()).at(node.location));
            }
        }
        Ok(())
    }
}

impl Printer<'_, '_> {
    /// If the op has an open size among its attributes, prints the sizes, and returns its other form.
    pub(super) fn dynamic(
        &mut self,
        op: &Op,
        operands: &[Named],
    ) -> Result<Option<Dynamic>, fmt::Error> {
        if !self.is_dynamic || op.own_open_size().is_none() {
            return Ok(None);
        }
        let (mut operands, mut kept) = (operands.to_vec(), attributes(op, &[]));
        let (name, sizes) = match op {
            Op::Size(op) => {
                kept.clear();
                ("convert", vec![integers(self.size(op.0)?, Shape::scalar(ElementType::I64))])
            }
            Op::Iota(op) => {
                kept.push(("iota_dimension", format!("{} : i64", op.axis)));
                ("dynamic_iota", vec![self.sizes(&op.ty.dims)?])
            }
            Op::Broadcast(op) => {
                kept.push(("broadcast_dimensions", array(&op.axes)));
                ("dynamic_broadcast_in_dim", vec![self.sizes(&op.dims)?])
            }
            Op::Reshape(op) => ("dynamic_reshape", vec![self.sizes(&op.dims)?]),
            Op::Slice(op) => {
                let strides = op.strides.iter().copied();
                (
                    "real_dynamic_slice",
                    vec![self.sizes(&op.starts)?, self.sizes(&op.limits)?, self.sizes(strides)?],
                )
            }
            Op::DynamicSlice(op) => {
                let starts = operands.split_off(1);
                ("real_dynamic_slice", self.clamped_ranges(&operands[0], &starts, &op.sizes)?)
            }
            Op::Pad(op) => {
                let axes = || op.padding.iter();
                let (low, high) =
                    (self.sizes(axes().map(|x| x.low))?, self.sizes(axes().map(|x| x.high))?);
                ("dynamic_pad", vec![low, high, self.sizes(axes().map(|x| x.interior))?])
            }
            Op::Gather(op) => {
                kept.retain(|(name, _)| *name != "slice_sizes");
                ("dynamic_gather", vec![self.sizes(&op.sizes)?])
            }
            Op::Convolution(op) => {
                kept.retain(|(name, _)| *name != "padding");
                ("dynamic_conv", vec![self.edge_padding(&op.window)?])
            }
            Op::ReduceWindow(op) => {
                let symbol = format!("hlolift_combine{}", self.combiners.len());
                kept = vec![
                    ("api_version", "2 : i32".into()),
                    ("call_target_name", "\"stablehlo.dynamic_reduce_window\"".into()),
                    ("called_computations", format!("[@{symbol}]")),
                ];
                self.combiners.push((symbol, op.body.clone(), self.spelling.clone()));
                let axes = || op.window.iter();
                let window = vec![
                    self.sizes(axes().map(|x| x.size))?,
                    self.sizes(axes().map(|x| x.stride))?,
                    self.sizes(axes().map(|x| x.padding.interior + 1))?,
                    self.sizes(axes().map(|x| x.dilation))?,
                    self.edge_padding(&op.window)?,
                ];
                ("custom_call", window)
            }
            _ => return Ok(None),
        };
        operands.extend(sizes);
        Ok(Some(Dynamic { name, operands, attributes: kept }))
    }

    fn edge_padding(&mut self, window: &[WindowAxis]) -> Result<Named, fmt::Error> {
        let flat =
            self.sizes(window.iter().flat_map(|axis| [axis.padding.low, axis.padding.high]))?;
        let ty = flat.ty.with_dims(&[window.len(), 2]);
        Ok(integers(self.value(&format!("reshape {} : ({}) -> {ty}", flat.name, flat.ty))?, ty))
    }

    /// The starts, limits and strides of a `dynamic_slice`. Refinement knows limits that are sums.
    fn clamped_ranges(
        &mut self,
        x: &Named,
        starts: &[Named],
        sizes: &[Dim],
    ) -> Result<Vec<Named>, fmt::Error> {
        let wide = |start: &Named| {
            self.value(&format!("convert {} : ({}) -> tensor<i64>", start.name, start.ty))
        };
        let starts = starts.iter().map(wide).collect();
        let Named { name: starts, ty } = self.vector(starts)?;
        let least = self.sizes(sizes.iter().map(|_| 0))?.name;
        let most = self.sizes(x.ty.dims.iter().zip(sizes).map(|(&all, size)| all - size))?.name;
        let starts = self.value(&format!("clamp {least}, {starts}, {most} : {ty}"))?;
        let (extents, strides) = (self.sizes(sizes)?.name, self.sizes(sizes.iter().map(|_| 1))?);
        let limits = self.value(&format!("add {starts}, {extents} : {ty}"))?;
        Ok(vec![integers(starts, ty.ty.clone()), integers(limits, ty.ty), strides])
    }
}
