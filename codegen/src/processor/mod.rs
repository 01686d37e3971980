//! The kinds of processor that code is made for, and the features that tell them apart.
//!
//! One table says what Cranelift may use, what this machine is, and what an object checks before
//! it runs.

mod host;

use std::fmt;

use hlo::{Error, Result};

/// The Linux system call, and its arguments, without which AMX faults: `arch_prctl` for permission
/// to use the matrix registers.
pub const AMX_REQUEST: [u32; 3] = [158, 0x1023, 18];

/// Each level of x86-64 has all the features of those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Processor {
    /// Any AArch64: the code needs nothing beyond NEON.
    Arm,
    V2,
    V3,
    V4,
    V4Vnni,
    V4Bf16,
    V4Amx,
}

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
    level: Processor,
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
    ($($level:ident $name:tt $word:ident $bit:literal $flag:expr,)*) => {
        const FEATURES: &[Feature] =
            &[$(Feature { level: Processor::$level, cranelift_flag: $flag, word: $word, bit: $bit },)*];
    };
}

features! {
    V2 "sse3" BASIC 0 Some("has_sse3"),
    V2 "ssse3" BASIC 9 Some("has_ssse3"),
    V2 "sse4.1" BASIC 19 Some("has_sse41"),
    V2 "sse4.2" BASIC 20 Some("has_sse42"),
    V2 "popcnt" BASIC 23 Some("has_popcnt"),
    V3 "fma" BASIC 12 Some("has_fma"),
    // The bit says that the system has turned it on, without which `xgetbv` faults.
    V3 "xsave" BASIC 27 None,
    V3 "avx" BASIC 28 Some("has_avx"),
    V3 "f16c" BASIC 29 None,
    V3 "bmi1" STRUCTURED 3 Some("has_bmi1"),
    V3 "avx2" STRUCTURED 5 Some("has_avx2"),
    V3 "bmi2" STRUCTURED 8 Some("has_bmi2"),
    V3 "lzcnt" EXTENDED 5 Some("has_lzcnt"),
    V4 "avx512f" STRUCTURED 16 Some("has_avx512f"),
    V4 "avx512dq" STRUCTURED 17 Some("has_avx512dq"),
    V4 "avx512bw" STRUCTURED 30 None,
    V4 "avx512vl" STRUCTURED 31 Some("has_avx512vl"),
    V4Vnni "avx512vnni" STRUCTURED_2 11 Some("has_avx512vnni"),
    V4Bf16 "avx512bf16" STRUCTURED_4 5 None,
    V4Amx "amx-bf16" STRUCTURED_3 22 None,
    V4Amx "amx-tile" STRUCTURED_3 24 None,
    V4Amx "amx-int8" STRUCTURED_3 25 None,
}

impl Processor {
    /// The best that this machine runs, up to `most`.
    pub fn host(most: Self) -> Result<Self> {
        host::best(most).ok_or_else(|| {
            Error::new("this processor is neither AArch64 nor x86-64-v2 (SSE4.2) or later")
        })
    }

    pub fn features(self) -> impl Iterator<Item = &'static Feature> {
        FEATURES.iter().filter(move |feature| feature.level <= self)
    }

    /// The bits of XCR0 for the registers that the system must save.
    pub fn saved_registers(self) -> u32 {
        match self {
            Self::Arm | Self::V2 => 0,
            Self::V3 => 0b0000_0110,
            Self::V4 | Self::V4Vnni | Self::V4Bf16 => 0b1110_0110,
            Self::V4Amx => 0b11 << 17 | 0b1110_0110,
        }
    }
}

impl fmt::Display for Processor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Arm => "armv8-a",
            Self::V2 => "x86-64-v2",
            Self::V3 => "x86-64-v3",
            Self::V4 => "x86-64-v4",
            Self::V4Vnni => "x86-64-v4-vnni",
            Self::V4Bf16 => "x86-64-v4-bf16",
            Self::V4Amx => "x86-64-v4-amx",
        })
    }
}
