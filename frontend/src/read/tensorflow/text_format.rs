//! The text format of protocol buffers. It names fields, and a parser must know every name, so the
//! fields that no reader uses are listed here.

use std::sync::LazyLock;

use bytes::Bytes;
use hlo::{Error, Result};
use prost::Message;
use prost_reflect::prost_types::field_descriptor_proto::{Label, Type};
use prost_reflect::prost_types::{
    DescriptorProto, EnumDescriptorProto, EnumValueDescriptorProto, FieldDescriptorProto,
    FileDescriptorProto,
};
use prost_reflect::{DescriptorPool, DynamicMessage};

use super::attributes::{DATA_TYPES, REFERENCE};
use super::messages::SCHEMA;
use crate::limits;

/// Messages, with fields as `name:type`.
const UNUSED: &[(&str, &str)] = &[
    ("GraphDef", "version:int32 debug_info:Debug"),
    ("Versions", "min_consumer:int32 bad_consumers:int32"),
    ("NodeDef", "device:bytes experimental_debug_info:Debug experimental_type:FullType"),
    ("AttrValue", "placeholder:bytes"),
    ("FunctionName", "attr:AttrEntry"),
    ("Dim", "name:bytes"),
    ("TensorProto", "version_number:int32 resource_handle_val:Handle variant_val:Handle"),
    ("Library", "gradient:Gradient registered_gradients:Gradient"),
    ("FunctionDef", "attr:AttrEntry arg_attr:ArgEntry resource_arg_unique_id:IdEntry"),
    (
        "OpDef",
        "control_output:bytes attr:AttrDef summary:bytes description:bytes is_commutative:bool \
         is_aggregate:bool is_stateful:bool allows_uninitialized_input:bool \
         is_distributed_communication:bool",
    ),
    (
        "ArgDef",
        "description:bytes type_attr:bytes handle_data:Handle is_ref:bool \
         experimental_full_type:FullType",
    ),
    (
        "AttrDef",
        "name:bytes type:bytes default_value:AttrValue description:bytes has_minimum:bool \
         minimum:int64 allowed_values:AttrValue",
    ),
    ("ArgEntry", "key:int64 value:FunctionName"),
    ("IdEntry", "key:int64 value:int64"),
    ("Gradient", "function_name:bytes gradient_func:bytes registered_op_type:bytes"),
    ("FullType", "type_id:FullTypeId args:FullType s:bytes i:int64"),
    (
        "Handle",
        "device:bytes container:bytes name:bytes hash_code:uint64 maybe_type_name:bytes \
         dtypes_and_shapes:Handle dtype:DataType shape:Shape type_name:bytes metadata:bytes \
         tensors:TensorProto",
    ),
    (
        "Debug",
        "original_node_names:bytes original_func_names:bytes files:bytes frames_by_id:TraceById \
         traces_by_id:TraceById traces:TraceByName name_to_trace_id:IdByName file_index:int32 \
         line:int32 col:int32 func:bytes code:bytes file_line_cols:Debug frame_id:uint64",
    ),
    ("TraceById", "key:uint64 value:Debug"),
    ("TraceByName", "key:bytes value:Debug"),
    ("IdByName", "key:bytes value:uint64"),
];
/// Past the number of any field that is read.
const FIRST_UNUSED_TAG: i32 = 100;

const FULL_TYPES: &str = "UNSET VAR ANY PRODUCT NAMED FOR_EACH CALLABLE TENSOR ARRAY OPTIONAL \
    LITERAL ENCODED SHAPE_TENSOR BOOL UINT8 UINT16 UINT32 UINT64 INT8 INT16 INT32 INT64 HALF FLOAT \
    DOUBLE BFLOAT16 COMPLEX64 COMPLEX128 STRING DATASET RAGGED ITERATOR MUTEX_LOCK LEGACY_VARIANT";

static POOL: LazyLock<DescriptorPool> = LazyLock::new(|| {
    let mut messages: Vec<DescriptorProto> = Vec::new();
    let mut add = |message: &str, field| match messages.iter_mut().find(|m| m.name() == message) {
        Some(known) => known.field.push(field),
        None => messages.push(DescriptorProto {
            name: Some(message.into()),
            field: vec![field],
            ..Default::default()
        }),
    };
    for (message, fields) in SCHEMA {
        for &(name, tag, rust, kind) in *fields {
            let innermost = rust.rsplit('<').next().unwrap_or(rust).trim_matches(['>', ' ']);
            let wire = kind.split([',', ' ']).next().unwrap_or(kind);
            let ty = if wire == "message" || innermost == "DataType" { innermost } else { wire };
            add(message, field(name.trim_start_matches("r#"), tag, ty, kind.contains("repeated")));
        }
    }
    for (message, fields) in UNUSED {
        let fields = fields.split_whitespace().filter_map(|field| field.split_once(':'));
        for ((name, ty), tag) in fields.zip(FIRST_UNUSED_TAG..) {
            add(message, field(name, tag, ty, true));
        }
    }
    let data_types = DATA_TYPES.iter().zip(0..).flat_map(|((name, _), number)| {
        [(format!("DT_{name}"), number), (format!("DT_{name}_REF"), number + REFERENCE)]
    });
    let full_types = FULL_TYPES.split_whitespace().map(|name| format!("TFT_{name}")).zip(0..);
    let file = FileDescriptorProto {
        name: Some("graph.proto".into()),
        message_type: messages,
        enum_type: vec![enumeration("DataType", data_types), enumeration("FullTypeId", full_types)],
        ..Default::default()
    };
    let mut pool = DescriptorPool::new();
    pool.add_file_descriptor_proto(file).expect("the schema is consistent");
    pool
});

fn field(name: &str, tag: i32, ty: &str, is_repeated: bool) -> FieldDescriptorProto {
    let scalar = Type::from_str_name(&format!("TYPE_{}", ty.to_uppercase()));
    FieldDescriptorProto {
        name: Some(name.into()),
        number: Some(tag),
        label: Some(if is_repeated { Label::Repeated } else { Label::Optional }.into()),
        r#type: scalar.map(Into::into),
        type_name: scalar.is_none().then(|| format!(".{ty}")),
        ..Default::default()
    }
}

fn enumeration(name: &str, cases: impl Iterator<Item = (String, i32)>) -> EnumDescriptorProto {
    let case = |(name, number)| EnumValueDescriptorProto {
        name: Some(name),
        number: Some(number),
        options: None,
    };
    let value = cases.map(case).collect();
    EnumDescriptorProto { name: Some(name.into()), value, ..Default::default() }
}

pub fn to_binary(text: &str, message: &str) -> Result<Bytes> {
    let text = text.trim_start_matches('\u{feff}');
    check_nesting(text)?;
    let descriptor = POOL.get_message_by_name(message).expect("the schema has the message");
    let parsed = DynamicMessage::parse_text_format(descriptor, text)
        .map_err(|error| Error::new(format!("this is not the text of a {message}: {error}")))?;
    Ok(parsed.encode_to_vec().into())
}

/// The parser recurses with no limit of its own.
fn check_nesting(text: &str) -> Result<()> {
    let (mut depth, mut bytes) = (0usize, text.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'{' | b'<' if depth == limits::NESTING => return Err(limits::too_deep()),
            b'{' | b'<' => depth += 1,
            b'}' | b'>' => depth = depth.saturating_sub(1),
            b'#' => drop(bytes.find(|&byte| byte == b'\n')),
            b'"' | b'\'' => {
                while bytes.find(|&inside| inside == byte || inside == b'\\') == Some(b'\\') {
                    bytes.next();
                }
            }
            _ => {}
        }
    }
    Ok(())
}
