//! The protocol buffers in `dimension_numbers` attributes.

use hlo::ops::{Dot, IndexAxes};
use hlo::{Axes, ElementType, Error, Result, require};
use prost::Message;

use crate::lower::Source;
use crate::source::{Attribute, sizes};

/// An absent attribute is an empty message.
pub fn decode<M: Message + Default>(op: &Source) -> Result<M> {
    let bytes = op.optional("dimension_numbers", "a string", |value| match value {
        Attribute::String(bytes) => Some(&bytes[..]),
        _ => None,
    })?;
    M::decode(bytes.unwrap_or_default())
        .map_err(|error| Error::new(format!("`dimension_numbers` is damaged: {error}")))
}

fn axes(values: &[i64]) -> Result<Axes> {
    sizes("dimension_numbers", values)
}

#[derive(Message)]
pub struct DotAxes {
    #[prost(int64, repeated, tag = "1")]
    lhs_contracting: Vec<i64>,
    #[prost(int64, repeated, tag = "2")]
    rhs_contracting: Vec<i64>,
    #[prost(int64, repeated, tag = "3")]
    lhs_batch: Vec<i64>,
    #[prost(int64, repeated, tag = "4")]
    rhs_batch: Vec<i64>,
}

impl DotAxes {
    pub fn dot(&self, element: ElementType) -> Result<Dot> {
        Ok(Dot {
            lhs_batch: axes(&self.lhs_batch)?,
            rhs_batch: axes(&self.rhs_batch)?,
            lhs_contracting: axes(&self.lhs_contracting)?,
            rhs_contracting: axes(&self.rhs_contracting)?,
            element,
        })
    }
}

/// Those of a gather, and of a scatter.
#[derive(Message)]
pub struct GatherAxes {
    #[prost(int64, repeated, tag = "1")]
    window: Vec<i64>,
    #[prost(int64, repeated, tag = "2")]
    collapsed: Vec<i64>,
    #[prost(int64, repeated, tag = "3")]
    start_map: Vec<i64>,
    #[prost(int64, tag = "4")]
    index_vector: i64,
    #[prost(int64, repeated, tag = "5")]
    operand_batching: Vec<i64>,
    #[prost(int64, repeated, tag = "6")]
    indices_batching: Vec<i64>,
}

impl GatherAxes {
    pub fn axes(&self) -> Result<IndexAxes> {
        Ok(IndexAxes {
            window: axes(&self.window)?,
            collapsed: axes(&self.collapsed)?,
            operand_batching: axes(&self.operand_batching)?,
            indices_batching: axes(&self.indices_batching)?,
            start_map: axes(&self.start_map)?,
            index_vector: axes(&[self.index_vector])?[0],
        })
    }
}

/// Two messages have the same fields, under different tags.
macro_rules! convolution_axes {
    ($name:ident, $input:tt, $kernel:tt, $output:tt) => {
        convolution_axes!(@struct $name $input $kernel $output);

        impl $name {
            /// Of the input, the kernel and the output, in HLO's order. An empty message means
            /// NCHW images and OIHW kernels.
            pub fn axes(&self, rank: usize) -> Result<[Axes; 3]> {
                if self.encoded_len() == 0 && rank >= 2 {
                    let images: Axes = [0].into_iter().chain(2..rank).chain([1]).collect();
                    return Ok([images.clone(), (2..rank).chain([1, 0]).collect(), images]);
                }
                let lists = [
                    [&[self.input_batch], &self.input_spatial[..], &[self.input_feature]].concat(),
                    [&self.kernel_spatial[..], &[self.kernel_input, self.kernel_output]].concat(),
                    [&[self.output_batch], &self.output_spatial[..], &[self.output_feature]].concat(),
                ];
                require!(
                    lists.iter().all(|list| list.len() == rank && list.iter().all(|&axis| axis < rank as i64)),
                    "expected `dimension_numbers` for {rank} axes"
                );
                Ok([axes(&lists[0])?, axes(&lists[1])?, axes(&lists[2])?])
            }
        }
    };
    (@struct $name:ident [$a:tt, $b:tt, $c:tt] [$d:tt, $e:tt, $f:tt] [$g:tt, $h:tt, $i:tt]) => {
        #[derive(Message)]
        pub struct $name {
            #[prost(int64, tag = $a)]
            input_batch: i64,
            #[prost(int64, tag = $b)]
            input_feature: i64,
            #[prost(int64, repeated, tag = $c)]
            input_spatial: Vec<i64>,
            #[prost(int64, tag = $d)]
            kernel_input: i64,
            #[prost(int64, tag = $e)]
            kernel_output: i64,
            #[prost(int64, repeated, tag = $f)]
            kernel_spatial: Vec<i64>,
            #[prost(int64, tag = $g)]
            output_batch: i64,
            #[prost(int64, tag = $h)]
            output_feature: i64,
            #[prost(int64, repeated, tag = $i)]
            output_spatial: Vec<i64>,
        }
    };
}

convolution_axes!(ConvolutionAxes, ["7", "8", "11"], ["3", "4", "6"], ["9", "10", "12"]);
convolution_axes!(UniformConvolutionAxes, ["1", "2", "3"], ["4", "5", "6"], ["7", "8", "9"]);
