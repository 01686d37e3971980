//! The machine that code is made for.

use cranelift::codegen::isa::{self, CallConv, OwnedTargetIsa};
use cranelift::codegen::settings::{self, Configurable, Flags};
use hlo::layout::Vectors;
use hlo::{Error, Result, require};
use target_lexicon::{Architecture, Triple};

use crate::{Cpu, Options};

const V2: &[&str] = &["has_sse3", "has_ssse3", "has_sse41", "has_sse42", "has_popcnt"];
const V3: &[&str] = &["has_avx", "has_avx2", "has_fma", "has_bmi1", "has_bmi2", "has_lzcnt"];
const V4: &[&str] = &["has_avx512f", "has_avx512dq", "has_avx512vl"];

/// The instruction sets of the wide emitter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wide {
    Avx2,
    Avx512 { vnni: bool },
}

pub struct Target {
    /// For scalar code, which gains from Cranelift's optimizer.
    pub optimizing: OwnedTargetIsa,
    /// For vector code, which is scheduled already: the optimizer would sink it and spill.
    pub literal: OwnedTargetIsa,
    pub wide: Option<Wide>,
    pub has_fma: bool,
    pub is_x86: bool,
}

impl Target {
    pub fn new(options: &Options) -> Result<Self> {
        let is_x86 = Triple::host().architecture == Architecture::X86_64;
        let (host_level, host_vnni) = host_features();
        let level = match options.cpu {
            Cpu::Native => host_level,
            Cpu::V2 => 2,
            Cpu::V3 => 3,
            Cpu::V4 => 4,
        };
        require!(level <= host_level, "this processor cannot run code for x86-64-v{level}");
        require!(
            !is_x86 || level >= 2,
            "this processor lacks x86-64-v2 (SSE4.2), which is the least supported"
        );

        let mut builder = match options.cpu {
            Cpu::Native => cranelift::native::builder().map_err(Error::new)?,
            _ => isa::lookup(Triple::host()).map_err(internal)?,
        };
        for feature in [V2, V3, V4].into_iter().take(level.saturating_sub(1)).flatten() {
            builder.enable(feature).map_err(internal)?;
        }
        let optimizing = builder.finish(flags("speed")?).map_err(internal)?;
        let literal = builder.finish(flags("none")?).map_err(internal)?;
        let wide = match level {
            _ if !options.wide_vectors || literal.default_call_conv() != CallConv::SystemV => None,
            3 => Some(Wide::Avx2),
            4 => Some(Wide::Avx512 { vnni: host_vnni && options.cpu == Cpu::Native }),
            _ => None,
        };
        Ok(Self { optimizing, literal, wide, has_fma: !is_x86 || level >= 3, is_x86 })
    }

    /// The registers that Cranelift offers.
    pub fn narrow_vectors(&self) -> Vectors {
        Vectors { bytes: 16, registers: if self.is_x86 { 16 } else { 32 } }
    }

    pub fn vectors(&self) -> Vectors {
        match self.wide {
            None => self.narrow_vectors(),
            Some(Wide::Avx2) => Vectors { bytes: 32, registers: 16 },
            Some(Wide::Avx512 { .. }) => Vectors { bytes: 64, registers: 32 },
        }
    }
}

fn flags(opt_level: &str) -> Result<Flags> {
    let mut builder = settings::builder();
    for (name, value) in [
        ("opt_level", opt_level),
        ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
        ("unwind_info", "false"),
        ("is_pic", "false"),
    ] {
        builder.set(name, value).map_err(internal)?;
    }
    Ok(Flags::new(builder))
}

/// A failure that no model should be able to cause.
pub fn internal(error: impl std::fmt::Debug) -> Error {
    Error::new(format!("internal error in code generation: {error:?}"))
}

/// The level of x86-64 that this processor has, and whether it has VNNI.
#[cfg(target_arch = "x86_64")]
fn host_features() -> (usize, bool) {
    macro_rules! has {
        ($($feature:tt)*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
    }
    let levels = [
        has!("sse3" "ssse3" "sse4.1" "sse4.2" "popcnt"),
        has!("avx" "avx2" "fma" "bmi1" "bmi2" "lzcnt"),
        has!("avx512f" "avx512dq" "avx512vl" "avx512bw"),
    ];
    (1 + levels.into_iter().take_while(|&level| level).count(), has!("avx512vnni"))
}

#[cfg(not(target_arch = "x86_64"))]
fn host_features() -> (usize, bool) {
    (0, false)
}
