//! The parts of ONNX's protocol buffers that the reader uses.

use bytes::Bytes;

crate::read::protobuf::structs! {
    Model {
        producer_name: Bytes = 2 (bytes = "bytes"),
        domain: Bytes = 4 (bytes = "bytes"),
        model_version: Option<i64> = 5 (int64, optional),
        doc_string: Bytes = 6 (bytes = "bytes"),
        graph: Option<Graph> = 7 (message, optional),
        opset_import: Vec<Opset> = 8 (message, repeated),
        metadata_props: Vec<Note> = 14 (message, repeated),
        functions: Vec<LocalFunction> = 25 (message, repeated),
    }
    Note {
        key: Bytes = 1 (bytes = "bytes"),
        value: Bytes = 2 (bytes = "bytes"),
    }
    Opset {
        domain: String = 1 (string),
        version: i64 = 2 (int64),
    }
    Graph {
        node: Vec<Node> = 1 (message, repeated),
        name: Bytes = 2 (bytes = "bytes"),
        initializer: Vec<Tensor> = 5 (message, repeated),
        doc_string: Bytes = 10 (bytes = "bytes"),
        input: Vec<ValueInfo> = 11 (message, repeated),
        output: Vec<ValueInfo> = 12 (message, repeated),
        sparse_initializer: Vec<SparseTensor> = 15 (message, repeated),
    }
    LocalFunction {
        name: String = 1 (string),
        input: Vec<String> = 4 (string, repeated),
        output: Vec<String> = 5 (string, repeated),
        node: Vec<Node> = 7 (message, repeated),
        opset_import: Vec<Opset> = 9 (message, repeated),
        domain: String = 10 (string),
        defaults: Vec<Setting> = 11 (message, repeated),
        overload: String = 13 (string),
    }
    Node {
        input: Vec<String> = 1 (string, repeated),
        output: Vec<String> = 2 (string, repeated),
        name: String = 3 (string),
        op_type: String = 4 (string),
        attribute: Vec<Setting> = 5 (message, repeated),
        domain: String = 7 (string),
        overload: String = 8 (string),
    }
    Setting {
        name: String = 1 (string),
        f: Option<f32> = 2 (float, optional),
        i: Option<i64> = 3 (int64, optional),
        s: Option<Bytes> = 4 (bytes = "bytes", optional),
        t: Option<Box<Tensor>> = 5 (message, optional, boxed),
        g: Option<Box<Graph>> = 6 (message, optional, boxed),
        floats: Vec<f32> = 7 (float, repeated),
        ints: Vec<i64> = 8 (int64, repeated),
        strings: Vec<Bytes> = 9 (bytes = "bytes", repeated),
        kind: i32 = 20 (int32),
        ref_attr_name: String = 21 (string),
        sparse_tensor: Option<Box<SparseTensor>> = 22 (message, optional, boxed),
    }
    // Packed floats are on the wire as they are in memory, so they are taken as bytes.
    Tensor {
        dims: Vec<i64> = 1 (int64, repeated),
        data_type: i32 = 2 (int32),
        float_data: Vec<Bytes> = 4 (bytes = "bytes", repeated),
        int32_data: Vec<i32> = 5 (int32, repeated),
        int64_data: Vec<i64> = 7 (int64, repeated),
        name: String = 8 (string),
        raw_data: Option<Bytes> = 9 (bytes = "bytes", optional),
        double_data: Vec<Bytes> = 10 (bytes = "bytes", repeated),
        uint64_data: Vec<u64> = 11 (uint64, repeated),
        external_data: Vec<Entry> = 13 (message, repeated),
        is_external: bool = 14 (bool),
    }
    Entry {
        key: String = 1 (string),
        value: String = 2 (string),
    }
    SparseTensor {
        values: Tensor = 1 (message, required),
        indices: Tensor = 2 (message, required),
        dims: Vec<i64> = 3 (int64, repeated),
    }
    ValueInfo {
        name: String = 1 (string),
        ty: Option<ValueType> = 2 (message, optional),
    }
    ValueType {
        tensor: Option<TensorInfo> = 1 (message, optional),
        sequence: Option<Bytes> = 4 (bytes = "bytes", optional),
        map: Option<Bytes> = 5 (bytes = "bytes", optional),
        optional: Option<Box<OptionalInfo>> = 9 (message, optional, boxed),
    }
    OptionalInfo {
        contents: Option<ValueType> = 1 (message, optional),
    }
    TensorInfo {
        elem_type: i32 = 1 (int32),
        shape: Option<Shape> = 2 (message, optional),
    }
    Shape {
        dim: Vec<Size> = 1 (message, repeated),
    }
    Size {
        dim_value: Option<i64> = 1 (int64, optional),
        dim_param: String = 2 (string),
    }
}

impl Node {
    pub fn subgraphs(&self) -> impl Iterator<Item = &Graph> {
        self.attribute.iter().filter_map(|setting| setting.g.as_deref())
    }
}

impl Tensor {
    /// A fact about its external data.
    pub fn entry(&self, key: &str) -> Option<&str> {
        self.external_data.iter().find(|entry| entry.key == key).map(|entry| &entry.value[..])
    }
}

/// The standard domain has two spellings.
pub fn domain(name: &str) -> &str {
    if name == "ai.onnx" { "" } else { name }
}
