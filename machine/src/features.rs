//! The features of x86-64 behind each capability. One table says what Cranelift may use, what this
//! machine is, and what an object checks before it runs.

use crate::Capabilities;

/// The Linux system call, and its arguments, without which AMX faults: `arch_prctl` for permission
/// to use the matrix registers.
pub const AMX_REQUEST: [u32; 3] = [158, 0x1023, 18];

/// A leaf of `cpuid`, and a position among eax, ebx, ecx and edx.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Word {
    pub leaf: u32,
    pub subleaf: u32,
    pub register: usize,
}

impl Word {
    /// The word that gives the last leaf of this one's range.
    pub fn last_leaf(self) -> Self {
        Self { leaf: self.leaf & 0x8000_0000, subleaf: 0, register: 0 }
    }
}

pub struct Feature {
    name: &'static str,
    capability: Capabilities,
    pub cranelift_flag: Option<&'static str>,
    pub word: Word,
    pub bit: u32,
}

const BASIC: Word = Word { leaf: 1, subleaf: 0, register: 2 };
const STRUCTURED: Word = Word { leaf: 7, subleaf: 0, register: 1 };
const STRUCTURED_2: Word = Word { leaf: 7, subleaf: 0, register: 2 };
const STRUCTURED_3: Word = Word { leaf: 7, subleaf: 0, register: 3 };
const STRUCTURED_4: Word = Word { leaf: 7, subleaf: 1, register: 0 };
const EXTENDED: Word = Word { leaf: 0x8000_0001, subleaf: 0, register: 2 };

macro_rules! features {
    ($($capability:ident $name:tt $word:ident $bit:literal $flag:expr,)*) => {
        const FEATURES: &[Feature] =
            &[$(Feature { name: $name, capability: Capabilities::$capability, cranelift_flag: $flag, word: $word, bit: $bit },)*];
    };
}

features! {
    SSE "sse3" BASIC 0 Some("has_sse3"),
    SSE "ssse3" BASIC 9 Some("has_ssse3"),
    SSE "sse4.1" BASIC 19 Some("has_sse41"),
    SSE "sse4.2" BASIC 20 Some("has_sse42"),
    SSE "popcnt" BASIC 23 Some("has_popcnt"),
    FMA "fma" BASIC 12 Some("has_fma"),
    // The bit says that the system has turned it on, without which `xgetbv` faults.
    AVX2 "xsave" BASIC 27 None,
    AVX2 "avx" BASIC 28 Some("has_avx"),
    AVX2 "f16c" BASIC 29 None,
    AVX2 "bmi1" STRUCTURED 3 Some("has_bmi1"),
    AVX2 "avx2" STRUCTURED 5 Some("has_avx2"),
    AVX2 "bmi2" STRUCTURED 8 Some("has_bmi2"),
    AVX2 "lzcnt" EXTENDED 5 Some("has_lzcnt"),
    AVX512 "avx512f" STRUCTURED 16 Some("has_avx512f"),
    AVX512 "avx512dq" STRUCTURED 17 Some("has_avx512dq"),
    AVX512 "avx512bw" STRUCTURED 30 None,
    AVX512 "avx512vl" STRUCTURED 31 Some("has_avx512vl"),
    DOT_BYTES "avx512vnni" STRUCTURED_2 11 Some("has_avx512vnni"),
    DOT_BYTES "avxvnni" STRUCTURED_4 4 None,
    DOT_BFLOATS "avx512bf16" STRUCTURED_4 5 None,
    MATRICES "amx-bf16" STRUCTURED_3 22 None,
    MATRICES "amx-tile" STRUCTURED_3 24 None,
    MATRICES "amx-int8" STRUCTURED_3 25 None,
}

/// There are none for another architecture.
pub fn features(capabilities: Capabilities) -> impl Iterator<Item = &'static Feature> {
    // Products of bytes have an encoding for each width of vectors, and many processors have only one.
    let unused = if capabilities.contains(Capabilities::AVX512) { "avxvnni" } else { "avx512vnni" };
    FEATURES.iter().filter(move |own| {
        capabilities.contains(own.capability | Capabilities::SSE) && own.name != unused
    })
}

/// The bits of XCR0 for the registers that the system must save.
pub fn saved_registers(capabilities: Capabilities) -> u32 {
    let states = [
        (Capabilities::AVX2, 0b0000_0110),
        (Capabilities::AVX512, 0b1110_0000),
        (Capabilities::MATRICES, 0b11 << 17),
    ];
    states.into_iter().filter(|&(one, _)| capabilities.contains(one)).map(|(_, bits)| bits).sum()
}
