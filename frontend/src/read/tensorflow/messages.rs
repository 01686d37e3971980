//! The parts of TensorFlow's protocol buffers that the readers use.

use bytes::Bytes;

/// A field's name, number and Rust type, and what `prost` is told about it.
pub type Field = (&'static str, i32, &'static str, &'static str);

macro_rules! messages {
    ($($name:ident { $($field:ident: $ty:ty = $tag:tt ($($kind:tt)*),)* })*) => {
        crate::read::protobuf::structs! { $($name { $($field: $ty = $tag ($($kind)*),)* })* }

        pub const SCHEMA: &[(&str, &[Field])] = &[$((
            stringify!($name),
            &[$((stringify!($field), $tag, stringify!($ty), stringify!($($kind)*)),)*],
        ),)*];
    };
}

/// The text format spells it by name.
pub type DataType = i32;

messages! {
    GraphDef {
        node: Vec<NodeDef> = 1 (message, repeated),
        library: Option<Library> = 2 (message, optional),
        versions: Option<Versions> = 4 (message, optional),
    }
    Versions {
        producer: i32 = 1 (int32),
    }
    NodeDef {
        name: String = 1 (string),
        op: String = 2 (string),
        input: Vec<String> = 3 (string, repeated),
        attr: Vec<AttrEntry> = 5 (message, repeated),
    }
    AttrEntry {
        key: String = 1 (string),
        value: Option<AttrValue> = 2 (message, optional),
    }
    AttrValue {
        list: Option<ListValue> = 1 (message, optional),
        s: Option<Bytes> = 2 (bytes = "bytes", optional),
        i: Option<i64> = 3 (int64, optional),
        f: Option<f32> = 4 (float, optional),
        b: Option<bool> = 5 (bool, optional),
        r#type: Option<DataType> = 6 (int32, optional),
        shape: Option<Shape> = 7 (message, optional),
        tensor: Option<Box<TensorProto>> = 8 (message, optional, boxed),
        func: Option<FunctionName> = 10 (message, optional),
    }
    ListValue {
        s: Vec<Bytes> = 2 (bytes = "bytes", repeated),
        i: Vec<i64> = 3 (int64, repeated),
        f: Vec<f32> = 4 (float, repeated),
        b: Vec<bool> = 5 (bool, repeated),
        r#type: Vec<DataType> = 6 (int32, repeated),
        shape: Vec<Shape> = 7 (message, repeated),
        tensor: Vec<TensorProto> = 8 (message, repeated),
        func: Vec<FunctionName> = 9 (message, repeated),
    }
    FunctionName {
        name: String = 1 (string),
    }
    Shape {
        dim: Vec<Dim> = 2 (message, repeated),
        unknown_rank: bool = 3 (bool),
    }
    Dim {
        size: i64 = 1 (int64),
    }
    TensorProto {
        dtype: DataType = 1 (int32),
        tensor_shape: Option<Shape> = 2 (message, optional),
        tensor_content: Bytes = 4 (bytes = "bytes"),
        float_val: Vec<f32> = 5 (float, repeated),
        double_val: Vec<f64> = 6 (double, repeated),
        int_val: Vec<i32> = 7 (int32, repeated),
        string_val: Vec<Bytes> = 8 (bytes = "bytes", repeated),
        scomplex_val: Vec<f32> = 9 (float, repeated),
        int64_val: Vec<i64> = 10 (int64, repeated),
        bool_val: Vec<bool> = 11 (bool, repeated),
        dcomplex_val: Vec<f64> = 12 (double, repeated),
        half_val: Vec<i32> = 13 (int32, repeated),
        uint32_val: Vec<u32> = 16 (uint32, repeated),
        uint64_val: Vec<u64> = 17 (uint64, repeated),
        float8_val: Bytes = 18 (bytes = "bytes"),
    }
    Library {
        function: Vec<FunctionDef> = 1 (message, repeated),
    }
    FunctionDef {
        signature: OpDef = 1 (message, required),
        node_def: Vec<NodeDef> = 3 (message, repeated),
        ret: Vec<NameEntry> = 4 (message, repeated),
        control_ret: Vec<NameEntry> = 6 (message, repeated),
    }
    NameEntry {
        key: String = 1 (string),
        value: String = 2 (string),
    }
    OpDef {
        name: String = 1 (string),
        input_arg: Vec<ArgDef> = 2 (message, repeated),
        output_arg: Vec<ArgDef> = 3 (message, repeated),
    }
    ArgDef {
        name: String = 1 (string),
        r#type: DataType = 3 (int32),
        number_attr: String = 5 (string),
        type_list_attr: String = 6 (string),
    }
    SavedModel {
        meta_graphs: Vec<MetaGraph> = 2 (message, repeated),
    }
    MetaGraph {
        meta_info_def: MetaInfo = 1 (message, required),
        graph_def: GraphDef = 2 (message, required),
        saver_def: Saver = 3 (message, required),
        collection_def: Vec<CollectionEntry> = 4 (message, repeated),
        signature_def: Vec<SignatureEntry> = 5 (message, repeated),
    }
    CollectionEntry {
        key: String = 1 (string),
        value: Collection = 2 (message, required),
    }
    Collection {
        node_list: NodeList = 1 (message, required),
    }
    NodeList {
        value: Vec<String> = 1 (string, repeated),
    }
    MetaInfo {
        stripped_op_list: OpList = 2 (message, required),
        tags: Vec<String> = 4 (string, repeated),
    }
    OpList {
        op: Vec<OpDef> = 1 (message, repeated),
    }
    Saver {
        restore_op_name: String = 3 (string),
    }
    SignatureEntry {
        key: String = 1 (string),
        value: Signature = 2 (message, required),
    }
    Signature {
        inputs: Vec<TensorEntry> = 1 (message, repeated),
        outputs: Vec<TensorEntry> = 2 (message, repeated),
    }
    TensorEntry {
        key: String = 1 (string),
        value: TensorInfo = 2 (message, required),
    }
    TensorInfo {
        name: String = 1 (string),
    }
    BundleHeader {
        num_shards: i32 = 1 (int32),
        endianness: i32 = 2 (int32),
    }
    BundleEntry {
        dtype: DataType = 1 (int32),
        shape: Shape = 2 (message, required),
        shard_id: i32 = 3 (int32),
        offset: u64 = 4 (uint64),
        size: u64 = 5 (uint64),
        crc32c: u32 = 6 (fixed32),
        slices: Vec<Bytes> = 7 (bytes = "bytes", repeated),
    }
}

impl NodeDef {
    pub fn attribute(&self, name: &str) -> Option<&AttrValue> {
        self.attr.iter().find(|entry| entry.key == name)?.value.as_ref()
    }
}
