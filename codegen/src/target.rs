//! The machine that code is made for. A triple and a [`Processor`] settle all of it, so that code
//! for a named processor is the same wherever it is compiled.

use cranelift::codegen::isa::{self, CallConv, OwnedTargetIsa};
use cranelift::codegen::settings::{self, Configurable, Flags};
use hlo::layout::{Multiplier, Vectors};
use hlo::{Error, Result, require};
use target_lexicon::{
    Aarch64Architecture, Architecture, BinaryFormat, OperatingSystem, PointerWidth, Triple,
};

use crate::processor::Processor;
use crate::{Cpu, Options};

/// The instruction sets of the wide emitter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wide {
    Avx2,
    Avx512(Multiplier),
}

pub struct Target {
    /// For scalar code, which gains from Cranelift's optimizer.
    pub optimizing: OwnedTargetIsa,
    /// For vector code, which is scheduled already: the optimizer would sink it and spill.
    pub literal: OwnedTargetIsa,
    pub processor: Processor,
    pub wide: Option<Wide>,
    pub has_fma: bool,
    pub is_x86: bool,
}

impl Target {
    /// For code that runs in this process.
    pub fn for_jit(options: &Options) -> Result<Self> {
        let (triple, processor) = chosen(options)?;
        let host = Triple::host();
        require!(
            (triple.architecture, triple.binary_format) == (host.architecture, host.binary_format),
            "code for {triple} cannot run on this machine: compile it to an object"
        );
        require!(
            Processor::host(processor)? == processor,
            "this processor cannot run code for {processor}"
        );
        Self::new(host, processor, options.wide_vectors, false)
    }

    /// For code that is linked into another program.
    pub fn for_object(options: &Options) -> Result<Self> {
        let (triple, processor) = chosen(options)?;
        Self::new(triple, processor, options.wide_vectors, true)
    }

    /// For preparing an object's weights in this process. Its arithmetic is as near the object's as
    /// any recent machine can come, so the weights do not depend on which one that is.
    pub fn for_preparing(&self, options: &Options) -> Result<Self> {
        let processor = match (Processor::host(self.processor.max(Processor::V3))?, self.processor)
        {
            (Processor::Arm, _) => Processor::Arm,
            (host, own) if own == host && options.cpu == Cpu::Native => host,
            (host, Processor::V2) => host.min(Processor::V2),
            (host, _) => host.min(Processor::V3),
        };
        Self::new(Triple::host(), processor, self.wide.is_some(), false)
    }

    /// For code that must run before the processor has been checked.
    pub fn baseline(&self) -> Result<OwnedTargetIsa> {
        let builder = isa::lookup(self.literal.triple().clone()).map_err(internal)?;
        builder.finish(self.literal.flags().clone()).map_err(internal)
    }

    fn new(triple: Triple, processor: Processor, wide_vectors: bool, is_pic: bool) -> Result<Self> {
        let mut builder = isa::lookup(triple).map_err(internal)?;
        for flag in processor.features().filter_map(|feature| feature.cranelift_flag) {
            builder.enable(flag).map_err(internal)?;
        }
        let optimizing = builder.finish(flags("speed", is_pic)?).map_err(internal)?;
        let literal = builder.finish(flags("none", is_pic)?).map_err(internal)?;
        let wide = match processor {
            _ if !wide_vectors || literal.default_call_conv() != CallConv::SystemV => None,
            Processor::Arm | Processor::V2 => None,
            Processor::V3 => Some(Wide::Avx2),
            Processor::V4 => Some(Wide::Avx512(Multiplier::Pairs)),
            Processor::V4Vnni => Some(Wide::Avx512(Multiplier::Bytes)),
            Processor::V4Bf16 => Some(Wide::Avx512(Multiplier::Bfloats)),
            Processor::V4Amx => Some(Wide::Avx512(Multiplier::Matrices)),
        };
        let (has_fma, is_x86) = (processor != Processor::V2, processor != Processor::Arm);
        Ok(Self { optimizing, literal, processor, wide, has_fma, is_x86 })
    }

    /// The registers of a wide instruction set, or else those that Cranelift offers.
    pub fn vectors(&self, wide: Option<Wide>) -> Vectors {
        let (bytes, registers, multiplier) = match wide {
            None => (16, if self.is_x86 { 16 } else { 32 }, Multiplier::Pairs),
            Some(Wide::Avx2) => (32, 16, Multiplier::Pairs),
            Some(Wide::Avx512(multiplier)) => (64, 32, multiplier),
        };
        Vectors { bytes, registers, multiplier }
    }
}

fn chosen(options: &Options) -> Result<(Triple, Processor)> {
    let triple = options.target.as_deref().map_or(Ok(Triple::host()), parse)?;
    let is_x86 = triple.architecture == Architecture::X86_64;
    let is_linux = triple.operating_system == OperatingSystem::Linux;
    let most = if is_linux { Processor::V4Amx } else { Processor::V4Bf16 };
    let processor = match options.cpu {
        Cpu::Native | Cpu::Portable if !is_x86 => Processor::Arm,
        Cpu::Native => Processor::host(most)?,
        Cpu::V2 => Processor::V2,
        Cpu::V3 | Cpu::Portable => Processor::V3,
        Cpu::V4 => Processor::V4,
        Cpu::V4Vnni => Processor::V4Vnni,
        Cpu::V4Bf16 => Processor::V4Bf16,
        Cpu::V4Amx => Processor::V4Amx,
    };
    require!(
        is_x86 == (processor != Processor::Arm) && processor <= most,
        "the target {triple} has no processor {processor}: choose another cpu"
    );
    Ok((triple, processor))
}

fn parse(name: &str) -> Result<Triple> {
    const EXPECTED: &str = "expected x86-64 or AArch64 with ELF or Mach-O files, such as \
        x86_64-unknown-linux-gnu, aarch64-unknown-linux-gnu or aarch64-apple-darwin";
    let unknown = |error| Error::new(format!("unknown target {name:?} ({error}): {EXPECTED}"));
    let triple: Triple = name.parse().map_err(unknown)?;
    require!(
        matches!(
            triple.architecture,
            Architecture::X86_64 | Architecture::Aarch64(Aarch64Architecture::Aarch64)
        ) && matches!(triple.binary_format, BinaryFormat::Elf | BinaryFormat::Macho)
            && triple.pointer_width() == Ok(PointerWidth::U64)
            && matches!(
                CallConv::triple_default(&triple),
                CallConv::SystemV | CallConv::AppleAarch64
            ),
        "unsupported target {name:?}: {EXPECTED}"
    );
    Ok(triple)
}

fn flags(opt_level: &str, is_pic: bool) -> Result<Flags> {
    let mut builder = settings::builder();
    for (name, value) in [
        ("opt_level", opt_level),
        ("enable_verifier", if cfg!(debug_assertions) { "true" } else { "false" }),
        ("enable_probestack", "true"),
        ("probestack_strategy", "inline"),
        ("unwind_info", "false"),
        ("is_pic", if is_pic { "true" } else { "false" }),
    ] {
        builder.set(name, value).map_err(internal)?;
    }
    Ok(Flags::new(builder))
}

/// A failure that no model should be able to cause.
pub fn internal(error: impl std::fmt::Debug) -> Error {
    Error::new(format!("internal error in code generation: {error:?}"))
}
