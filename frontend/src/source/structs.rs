//! StableHLO's struct attributes, whose fields VHLO and HLO text give as attributes of the op.

use std::sync::Arc;

use super::{Attribute, Attributes};

const CONVOLUTION: &str = "input_batch_dimension input_feature_dimension input_spatial_dimensions \
    kernel_input_feature_dimension kernel_output_feature_dimension kernel_spatial_dimensions \
    output_batch_dimension output_feature_dimension output_spatial_dimensions";
const DOT: &str = "lhs_batching_dimensions rhs_batching_dimensions lhs_contracting_dimensions \
    rhs_contracting_dimensions";
const ALGORITHM: &str = "lhs_precision_type rhs_precision_type accumulation_type \
    lhs_component_count rhs_component_count num_primitive_operations allow_imprecise_accumulation";
const GATHER: &str = "offset_dims collapsed_slice_dims operand_batching_dims \
    start_indices_batching_dims start_index_map index_vector_dim";
const SCATTER: &str = "update_window_dims inserted_window_dims input_batching_dims \
    scatter_indices_batching_dims scatter_dims_to_operand_dims index_vector_dim";

impl Attributes {
    /// Moves the fields of the op's structs into them.
    pub(crate) fn nest_structs(&mut self, op: &str) {
        match op.strip_prefix("stablehlo.").unwrap_or_default() {
            "convolution" | "dynamic_conv" => self.nest("dimension_numbers", CONVOLUTION),
            "gather" | "dynamic_gather" => self.nest("dimension_numbers", GATHER),
            "scatter" => self.nest("scatter_dimension_numbers", SCATTER),
            "dot_general" => {
                self.nest("dot_dimension_numbers", DOT);
                if self.get("accumulation_type").is_some() {
                    self.nest("algorithm", ALGORITHM);
                }
            }
            _ => {}
        }
    }

    fn nest(&mut self, name: &str, fields: &str) {
        let fields =
            self.0.extract_if(.., |(key, _)| fields.split(' ').any(|field| *field == **key));
        let fields = Self(fields.collect());
        self.push(name, Attribute::Dictionary(Arc::new(fields)));
    }
}
