//! The parts of XLA's protocol buffers that the reader uses.

use bytes::Bytes;

crate::read::protobuf::structs! {
    Wrapper {
        contents: Bytes = 1 (bytes = "bytes"),
    }
    Module {
        entry_name: String = 2 (string),
        computations: Vec<Computation> = 3 (message, repeated),
        entry_id: i64 = 6 (int64),
        aliases: Aliases = 8 (message, required),
        payloads: Vec<Bytes> = 22 (bytes = "bytes", repeated),
    }
    Aliases {
        entries: Vec<Alias> = 1 (message, repeated),
    }
    Alias {
        result: Vec<i64> = 1 (int64, repeated),
        parameter: i64 = 2 (int64),
    }
    Computation {
        name: String = 1 (string),
        instructions: Vec<Bytes> = 2 (bytes = "bytes", repeated),
        id: i64 = 5 (int64),
        root_id: i64 = 6 (int64),
    }
    Instruction {
        name: String = 1 (string),
        opcode: String = 2 (string),
        shape: Shape = 3 (message, required),
        literal: Option<Bytes> = 8 (bytes = "bytes", optional),
        parameter_number: i64 = 9 (int64),
        tuple_index: i64 = 13 (int64),
        dimensions: Vec<i64> = 14 (int64, repeated),
        window: Window = 15 (message, required),
        convolution: ConvolutionAxes = 16 (message, required),
        slice: Vec<SliceAxis> = 17 (message, repeated),
        exponent_bits: i32 = 18 (int32),
        mantissa_bits: i32 = 19 (int32),
        dynamic_slice_sizes: Vec<i64> = 20 (int64, repeated),
        padding: Padding = 21 (message, required),
        distribution: i32 = 23 (int32),
        epsilon: f32 = 24 (float),
        feature_index: i64 = 25 (int64),
        custom_call_target: String = 28 (string),
        dot: DotAxes = 30 (message, required),
        fft_type: i32 = 31 (int32),
        fft_length: Vec<i64> = 32 (int64, repeated),
        gather: GatherAxes = 33 (message, required),
        gather_slice_sizes: Vec<i64> = 34 (int64, repeated),
        id: i64 = 35 (int64),
        operand_ids: Vec<i64> = 36 (int64, repeated),
        called_ids: Vec<i64> = 38 (int64, repeated),
        backend_config: Bytes = 43 (bytes = "bytes"),
        scatter: GatherAxes = 48 (message, required),
        replica_groups: Vec<Devices> = 49 (message, repeated),
        feature_group_count: i64 = 50 (int64),
        source_target_pairs: Vec<Pair> = 52 (message, repeated),
        batch_group_count: i64 = 58 (int64),
        triangular_solve: TriangularSolve = 59 (message, required),
        is_stable: bool = 60 (bool),
        cholesky: Cholesky = 62 (message, required),
        comparison_direction: String = 63 (string),
        has_side_effect: bool = 65 (bool),
        frontend_attributes: Texts = 68 (message, required),
        rng_algorithm: i32 = 70 (int32),
        comparison_type: String = 72 (string),
        api_version: i32 = 77 (int32),
        k: i64 = 81 (int64),
        largest: bool = 85 (bool),
        device_list: DeviceList = 87 (message, required),
        is_composite: bool = 89 (bool),
        device_grid: Option<Box<Pair>> = 92 (message, optional, boxed),
        device_mesh: Option<Bytes> = 93 (bytes = "bytes", optional),
        config_payload: Option<Box<Payload>> = 99 (message, optional, boxed),
        comparison_order: String = 102 (string),
    }
    Payload {
        value: Option<Bytes> = 1 (bytes = "bytes", optional),
        id: Option<i64> = 2 (int64, optional),
    }
    Shape {
        element_type: i32 = 2 (int32),
        dimensions: Vec<i64> = 3 (int64, repeated),
        tuple_shapes: Vec<Shape> = 4 (message, repeated),
        layout: Option<Box<Layout>> = 5 (message, optional, boxed),
        is_dynamic: Vec<bool> = 6 (bool, repeated),
    }
    Layout {
        minor_to_major: Vec<i64> = 1 (int64, repeated),
        tiles: Vec<Bytes> = 6 (bytes = "bytes", repeated),
        element_bits: i64 = 7 (int64),
    }
    Window {
        axes: Vec<WindowAxis> = 1 (message, repeated),
    }
    WindowAxis {
        size: i64 = 1 (int64),
        stride: i64 = 2 (int64),
        low: i64 = 3 (int64),
        high: i64 = 4 (int64),
        window_dilation: i64 = 5 (int64),
        base_dilation: i64 = 6 (int64),
        is_reversed: bool = 7 (bool),
    }
    ConvolutionAxes {
        kernel_input: i64 = 3 (int64),
        kernel_output: i64 = 4 (int64),
        kernel_spatial: Vec<i64> = 6 (int64, repeated),
        input_batch: i64 = 7 (int64),
        input_feature: i64 = 8 (int64),
        output_batch: i64 = 9 (int64),
        output_feature: i64 = 10 (int64),
        input_spatial: Vec<i64> = 11 (int64, repeated),
        output_spatial: Vec<i64> = 12 (int64, repeated),
    }
    SliceAxis {
        start: i64 = 1 (int64),
        limit: i64 = 2 (int64),
        stride: i64 = 3 (int64),
    }
    Padding {
        axes: Vec<PaddingAxis> = 1 (message, repeated),
    }
    PaddingAxis {
        low: i64 = 1 (int64),
        high: i64 = 2 (int64),
        interior: i64 = 3 (int64),
    }
    DotAxes {
        lhs_contracting: Vec<i64> = 1 (int64, repeated),
        rhs_contracting: Vec<i64> = 2 (int64, repeated),
        lhs_batching: Vec<i64> = 3 (int64, repeated),
        rhs_batching: Vec<i64> = 4 (int64, repeated),
    }
    GatherAxes {
        window: Vec<i64> = 1 (int64, repeated),
        collapsed: Vec<i64> = 2 (int64, repeated),
        index_map: Vec<i64> = 3 (int64, repeated),
        index_vector: i64 = 4 (int64),
        operand_batching: Vec<i64> = 5 (int64, repeated),
        indices_batching: Vec<i64> = 6 (int64, repeated),
    }
    DeviceList {
        groups: Vec<Devices> = 1 (message, repeated),
    }
    Devices {
        ids: Vec<i64> = 1 (int64, repeated),
    }
    Pair {
        first: i64 = 1 (int64),
        second: i64 = 2 (int64),
    }
    TriangularSolve {
        left_side: bool = 1 (bool),
        lower: bool = 2 (bool),
        unit_diagonal: bool = 3 (bool),
        transpose_a: i32 = 4 (int32),
    }
    Cholesky {
        lower: bool = 1 (bool),
    }
    Texts {
        entries: Vec<TextEntry> = 1 (message, repeated),
    }
    TextEntry {
        key: String = 1 (string),
        value: Bytes = 2 (bytes = "bytes"),
    }
    Literal {
        shape: Shape = 1 (message, required),
        s32s: Vec<i32> = 4 (int32, repeated),
        s64s: Vec<i64> = 5 (int64, repeated),
        u32s: Vec<u32> = 6 (uint32, repeated),
        u64s: Vec<u64> = 7 (uint64, repeated),
        items: Vec<Bytes> = 10 (bytes = "bytes", repeated),
    }
}
