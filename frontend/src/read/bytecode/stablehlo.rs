//! The encodings of the attributes and types of `vhlo`, `stablehlo` and `chlo`.

use std::sync::Arc;

use hlo::Result;

use super::decoder::{Decoder, integer_fields, named_type, unknown_code};
use super::stream::Stream;
use crate::source::{Attribute, Attributes, Type};

pub const DIRECTIONS: &[&str] = &["EQ", "NE", "GE", "GT", "LE", "LT"];
pub const ORDERS: &[&str] = &["NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"];
pub const TRANSFORMS: &[&str] = &["FFT", "IFFT", "RFFT", "IRFFT"];
const PRECISIONS: &[&str] = &["DEFAULT", "HIGH", "HIGHEST"];
const GENERATORS: &[&str] = &["DEFAULT", "THREE_FRY", "PHILOX"];
pub const DISTRIBUTIONS: &[&str] = &["INVALID", "UNIFORM", "NORMAL"];
pub const TRANSPOSITIONS: &[&str] = &["TRANSPOSE_INVALID", "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"];
const ACCURACIES: &[&str] = &["DEFAULT", "HIGHEST", "TOLERANCE"];

const ALIAS: &str = "output_tuple_indices[] operand_index operand_tuple_indices[]";
pub const CONVOLUTION: &str = "input_batch_dimension input_feature_dimension \
    input_spatial_dimensions[] kernel_input_feature_dimension kernel_output_feature_dimension \
    kernel_spatial_dimensions[] output_batch_dimension output_feature_dimension \
    output_spatial_dimensions[]";
pub const DOT: &str = "lhs_batching_dimensions[] rhs_batching_dimensions[] \
    lhs_contracting_dimensions[] rhs_contracting_dimensions[]";
pub const GATHER: &str = "offset_dims[] collapsed_slice_dims[] operand_batching_dims[] \
    start_indices_batching_dims[] start_index_map[] index_vector_dim";
pub const SCATTER: &str = "update_window_dims[] inserted_window_dims[] input_batching_dims[] \
    scatter_indices_batching_dims[] scatter_dims_to_operand_dims[] index_vector_dim";

/// Runs of VHLO's scalar types, each with its first code. Its `index` is read as `i64`.
const SCALARS: &[(u64, &str)] = &[
    (0, "i1"),
    (2, "bf16 f16 f32 f64 f8E4M3FN f8E5M2"),
    (9, "i64 i4 i8 i16 i32 i64 ui4 ui8 ui16 ui32 ui64"),
    (26, "!shape.witness f8E4M3FNUZ f8E5M2FNUZ f8E4M3B11FNUZ"),
    (31, "i2 ui2 none tf32 f8E4M3 f8E3M4 f4E2M1FN f6E2M3FN f6E3M2FN f8E8M0FNU"),
];

fn keyword(stream: &mut Stream, cases: &[&str]) -> Result<Attribute> {
    Ok(Attribute::Keyword((*stream.entry(cases, "case of an enum")?).into()))
}

impl Decoder<'_> {
    pub fn vhlo_attribute(&mut self, stream: &mut Stream) -> Result<Attribute> {
        match stream.varint()? {
            1 => self.list(stream),
            2 => Ok(Attribute::Bool(stream.varint()? != 0)),
            3 => keyword(stream, DIRECTIONS),
            4 => keyword(stream, ORDERS),
            5 => Ok(Attribute::Integer(stream.varint()? as i64)),
            6 => self.dictionary(stream),
            7 => keyword(stream, TRANSFORMS),
            8 | 9 => self.number(stream),
            10 => integer_fields(stream, ALIAS),
            11 => keyword(stream, PRECISIONS),
            12 => keyword(stream, GENERATORS),
            13 => keyword(stream, DISTRIBUTIONS),
            14 => self.string(stream),
            15 => self.dense(stream),
            16 => keyword(stream, TRANSPOSITIONS),
            17 => self.ty(stream).map(Attribute::Type),
            18 => integer_fields(stream, "bounds[]"),
            19 => keyword(stream, ACCURACIES),
            20 => self.accuracy(stream),
            code @ 21..=25 => self.mesh_attribute(code - 21, stream),
            code => Err(unknown_code(stream, "VHLO attribute", code)),
        }
    }

    pub fn stablehlo_attribute(&mut self, stream: &mut Stream) -> Result<Attribute> {
        match stream.varint()? {
            1 => integer_fields(stream, "handle type"),
            2 => keyword(stream, DIRECTIONS),
            3 => keyword(stream, ORDERS),
            4 => integer_fields(stream, CONVOLUTION),
            5 => integer_fields(stream, DOT),
            6 => keyword(stream, TRANSFORMS),
            7 => integer_fields(stream, GATHER),
            8 => keyword(stream, PRECISIONS),
            9 => keyword(stream, GENERATORS),
            10 => keyword(stream, DISTRIBUTIONS),
            11 => integer_fields(stream, SCATTER),
            12 => keyword(stream, TRANSPOSITIONS),
            13 => integer_fields(stream, "bounds[]"),
            14 => integer_fields(stream, ALIAS),
            15 => self.algorithm(stream),
            16 => keyword(stream, ACCURACIES),
            17 => self.accuracy(stream),
            18..=22 => Ok(Attribute::Opaque("#stablehlo.mesh".into())),
            code => Err(unknown_code(stream, "StableHLO attribute", code)),
        }
    }

    pub fn chlo_attribute(&mut self, stream: &mut Stream) -> Result<Attribute> {
        match stream.varint()? {
            0 => keyword(stream, DIRECTIONS),
            1 => keyword(stream, ORDERS),
            code => Err(unknown_code(stream, "CHLO attribute", code)),
        }
    }

    fn accuracy(&mut self, stream: &mut Stream) -> Result<Attribute> {
        let mut fields = Attributes::default();
        fields.push("atol", Attribute::Float(stream.double()?));
        fields.push("rtol", Attribute::Float(stream.double()?));
        fields.push("ulps", Attribute::Integer(stream.signed()?));
        fields.push("mode", self.attribute(stream)?);
        Ok(Attribute::Dictionary(Arc::new(fields)))
    }

    fn algorithm(&mut self, stream: &mut Stream) -> Result<Attribute> {
        let mut fields = Attributes::default();
        for name in ["lhs_precision_type", "rhs_precision_type", "accumulation_type"] {
            fields.push(name, Attribute::Type(self.ty(stream)?));
        }
        for name in ["lhs_component_count", "rhs_component_count", "num_primitive_operations"] {
            fields.push(name, Attribute::Integer(stream.signed()?));
        }
        fields.push("allow_imprecise_accumulation", Attribute::Bool(stream.byte()? != 0));
        Ok(Attribute::Dictionary(Arc::new(fields)))
    }

    pub fn vhlo_type(&mut self, code: u64, stream: &mut Stream) -> Result<Type> {
        match code {
            1 => self.complex_type(stream),
            8 => self.function_type(stream),
            20 | 21 => self.tensor_type(stream, code == 21),
            22 => Ok(Type::Token),
            23 => self.types(stream).map(Type::tuple),
            24 | 30 => self.quantized_type(stream, code == 30),
            25 => self.unranked_type(stream),
            41 => self.memory_type(stream),
            42 => {
                let items: Vec<_> = self.types(stream)?.iter().map(Type::to_string).collect();
                Ok(Type::Opaque(format!("!stablehlo.future<{}>", items.join(", ")).into()))
            }
            _ => SCALARS
                .iter()
                .find_map(|(first, run)| run.split(' ').nth(code.checked_sub(*first)? as usize))
                .map(named_type)
                .ok_or_else(|| unknown_code(stream, "VHLO type", code)),
        }
    }
}
