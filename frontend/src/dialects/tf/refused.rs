//! The ops that cannot be compiled, by the reason.

use crate::dialects::{Lowering, refused};

macro_rules! refusals {
    ($($reason:literal: $($name:ident)*;)*) => {
        &[$($(refused(stringify!($name), $reason),)*)*]
    };
}

pub const OPS: &[Lowering] = refusals! {
    "strings are not supported":
        AsString DecodeBase64 DecodeBmp DecodeCSV DecodeGif DecodeImage DecodeJpeg DecodePng
        DecodeRaw DecodeWav EncodeBase64 EncodeJpeg EncodePng EncodeWav Fingerprint ParseExample
        ParseExampleV2 ParseSequenceExampleV2 ParseSingleExample ParseTensor ReduceJoin
        RegexFullMatch RegexReplace SerializeTensor StaticRegexFullMatch StaticRegexReplace
        StringJoin StringLength StringLower StringNGrams StringSplit StringSplitV2
        StringStrip StringToHashBucket StringToHashBucketFast StringToHashBucketStrong
        StringToNumber StringUpper Substr UnicodeDecode UnicodeEncode UnicodeTranscode;
    "the shape of its result depends on data, and shapes must be static":
        DenseToDenseSetOperation
        RaggedGather RaggedRange RaggedTensorToSparse SparseFillEmptyRows SparseSlice;
    "it needs a TPU":
        ConfigureDistributedTPU ConfigureTPUEmbedding EnqueueTPUEmbeddingArbitraryTensorBatch
        EnqueueTPUEmbeddingBatch EnqueueTPUEmbeddingIntegerBatch
        EnqueueTPUEmbeddingRaggedTensorBatch EnqueueTPUEmbeddingSparseBatch
        EnqueueTPUEmbeddingSparseTensorBatch RecvTPUEmbeddingActivations SendTPUEmbeddingGradients
        TPUCompile TPUEmbeddingActivations TPUExecute XlaRecvTPUEmbeddingActivations
        XlaRecvTPUEmbeddingDeduplicationData XlaSendTPUEmbeddingGradients;
    "it calls Python":
        EagerPyFunc PyFunc PyFuncStateless;
    "it exchanges data with a host or another device":
        AllToAll CollectiveBcastRecvV2 CollectiveBcastSendV2 CollectiveGatherV2 CollectivePermute
        CollectiveReduce CollectiveReduceV2 InfeedDequeue InfeedDequeueTuple OutfeedEnqueue
        OutfeedEnqueueTuple XlaHostCompute XlaRecv XlaRecvFromHost XlaSend XlaSendToHost
        XlaSpmdFullToShardShape XlaSpmdShardToFullShape;
    "hash tables are not supported":
        HashTable HashTableV2 LookupTableFind LookupTableFindV2 LookupTableImportV2
        LookupTableInsertV2 LookupTableSizeV2 MutableHashTableV2;
    "it reads or writes files":
        ReadFile WriteFile;
};
