//! Where an op's named outputs are among its results. A function's nodes refer to outputs by name.

use super::messages::{NodeDef, OpDef};

const BATCH_NORM: &str = "y batch_mean batch_variance reserve_space_1 reserve_space_2 \
    reserve_space_3";

/// The ops with more than one output, by how their names start. A list is one output.
const NAMES: &[(&str, &str)] = &[
    ("ApproxTopK", "values indices"),
    ("BroadcastGradientArgs", "r0 r1"),
    ("CombinedNonMaxSuppression", "nmsed_boxes nmsed_scores nmsed_classes valid_detections"),
    ("CTCGreedyDecoder", "decoded_indices decoded_values decoded_shape log_probability"),
    ("Eig", "e v"),
    ("FakeQuantWithMinMaxVars", "backprops_wrt_input backprop_wrt_min backprop_wrt_max"),
    (
        "FusedBatchNormGradV3",
        "x_backprop scale_backprop offset_backprop reserve_space_4 reserve_space_5",
    ),
    (
        "FusedBatchNormGrad",
        "x_backprop scale_backprop offset_backprop reserve_space_3 reserve_space_4",
    ),
    ("FusedBatchNorm", BATCH_NORM),
    ("ListDiff", "out idx"),
    ("LogMatrixDeterminant", "sign log_abs_determinant"),
    ("LookupTableExport", "keys values"),
    ("Lu", "lu p"),
    ("MaxPoolWithArgmax", "output argmax"),
    ("Merge", "output value_index"),
    ("NonMaxSuppressionV4", "selected_indices valid_outputs"),
    ("NonMaxSuppressionV5", "selected_indices selected_scores valid_outputs"),
    ("Qr", "q r"),
    ("QuantizeAndDequantizeV4Grad", "input_backprop input_min_backprop input_max_backprop"),
    ("QuantizeV2", "output output_min output_max"),
    ("RaggedRange", "rt_nested_splits rt_dense_values"),
    ("RaggedTensorToSparse", "sparse_indices sparse_values sparse_dense_shape"),
    ("RefMerge", "output value_index"),
    ("RefSwitch", "output_false output_true"),
    ("SelfAdjointEigV2", "e v"),
    ("SoftmaxCrossEntropyWithLogits", "loss backprop"),
    ("SparseFillEmptyRows", "output_indices output_values empty_row_indicator reverse_index_map"),
    ("SparseReorder", "output_indices output_values"),
    ("SparseReshape", "output_indices output_shape"),
    ("SparseSlice", "output_indices output_values output_shape"),
    ("SparseSoftmaxCrossEntropyWithLogits", "loss backprop"),
    ("StatelessRandomGetKeyCounter", "key counter alg"),
    ("Svd", "s u v"),
    ("Switch", "output_false output_true"),
    ("TensorArrayConcatV3", "value lengths"),
    ("TensorArrayV3", "handle flow"),
    ("TensorListConcat", "tensor lengths"),
    ("TensorListPopBack", "output_handle tensor"),
    ("TopK", "values indices"),
    ("Unique", "y idx count"),
    ("XlaBroadcastHelper", "lhs_output rhs_output"),
    ("XlaKeyValueSort", "sorted_keys sorted_values"),
    ("XlaRngBitGenerator", "output_key output"),
    ("XlaSelfAdjointEig", "w v"),
    ("XlaSvd", "s u v"),
];

/// The position of the first tensor of an output. `definition` is the file's own for the op.
pub fn offset(node: &NodeDef, definition: Option<&OpDef>, output: &str) -> usize {
    let Some(definition) = definition else {
        if (&*node.op, output) == ("RaggedGather", "output_dense_values") {
            return node.attribute("OUTPUT_RAGGED_RANK").and_then(|rank| rank.i).unwrap_or(0)
                as usize;
        }
        let names = NAMES.iter().find(|(op, _)| node.op.starts_with(op));
        let position = |(_, names): &(_, &str)| names.split(' ').position(|name| name == output);
        return names.and_then(position).unwrap_or(0);
    };
    let earlier = definition.output_arg.iter().take_while(|arg| arg.name != output);
    earlier.fold(0, |offset, arg| {
        let count = node.attribute(&arg.number_attr).and_then(|count| count.i);
        let types = node.attribute(&arg.type_list_attr).and_then(|types| types.list.as_ref());
        let length = count.map(|count| count as usize).or(types.map(|types| types.r#type.len()));
        offset.saturating_add(length.unwrap_or(1))
    })
}
