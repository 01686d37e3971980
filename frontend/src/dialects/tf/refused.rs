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
    "operations on sets are not supported":
        DenseToDenseSetOperation DenseToSparseSetOperation SetSize SparseToSparseSetOperation;
    "a tensor cannot hold ragged tensors":
        RaggedTensorFromVariant RaggedTensorToVariant;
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
    "a lookup table cannot change its keys":
        LookupTableInsert LookupTableInsertV2 LookupTableRemoveV2;
    "tables with open addressing are not supported":
        MutableDenseHashTable MutableDenseHashTableV2;
    "it reads or writes files":
        InitializeTableFromTextFile InitializeTableFromTextFileV2 ReadFile WriteFile;
};
