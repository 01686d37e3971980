//! The machine that code is made for. A triple and a level settle all of it, so that code for a named
//! processor is the same wherever it is compiled.

use cranelift::codegen::isa::{self, CallConv, OwnedTargetIsa};
use cranelift::codegen::settings::{self, Configurable, Flags};
use hlo::{Error, Result, require};
use machine::features::features;
use machine::tuning::packing::SHARED_PANEL_COLUMNS;
use machine::{Capabilities, Cpu, Level, Machine};
use target_lexicon::{
    Aarch64Architecture, Architecture, BinaryFormat, OperatingSystem, PointerWidth, Triple,
};

pub struct Target {
    /// What kernels are planned for.
    pub machine: Machine,
    pub(crate) level: Level,
    /// For scalar code, which gains from Cranelift's optimizer.
    pub(crate) optimizing: OwnedTargetIsa,
    /// For vector code, which is scheduled already: the optimizer would sink it and spill.
    pub(crate) literal: OwnedTargetIsa,
    cpu: Cpu,
    wide_vectors: bool,
}

impl Target {
    /// For code that runs in this process. Without `wide_vectors`, Cranelift emits all of it.
    pub fn for_jit(triple: Option<&str>, cpu: Cpu, wide_vectors: bool) -> Result<Self> {
        let ((triple, level), host) = (chosen(triple, cpu)?, Triple::host());
        require!(
            (triple.architecture, triple.binary_format) == (host.architecture, host.binary_format),
            "code for {triple} cannot run on this machine: compile it to an object"
        );
        require!(
            Level::of_host(level.capabilities) == Some(level),
            "this processor cannot run code for {level}"
        );
        Self::new(host, level, cpu, wide_vectors, false)
    }

    /// For code that is linked into another program.
    pub fn for_object(triple: Option<&str>, cpu: Cpu, wide_vectors: bool) -> Result<Self> {
        let (triple, level) = chosen(triple, cpu)?;
        // Windows relocates its code, and has no table of addresses.
        let is_pic = triple.binary_format != BinaryFormat::Coff;
        Self::new(triple, level, cpu, wide_vectors, is_pic)
    }

    /// For an object with code for each of these, from the best to the least.
    pub fn for_fleet(triple: Option<&str>, cpus: &[Cpu], wide_vectors: bool) -> Result<Vec<Self>> {
        let mut all: Vec<_> = cpus
            .iter()
            .map(|&cpu| Self::for_object(triple, cpu, wide_vectors))
            .collect::<Result<_>>()?;
        all.sort_by_key(|own| Level::all().rev().position(|(_, level)| level == own.level));
        all.dedup_by_key(|own| own.level);
        if let [_, .., least] = &all[..] {
            let cpu =
                if Some(least.level) == Level::named(Cpu::V2) { Cpu::V2 } else { Cpu::Portable };
            for own in &mut all {
                own.machine.panel_columns = Some(SHARED_PANEL_COLUMNS);
                // Weights that are prepared alike are stored once.
                own.cpu = cpu;
            }
        }
        Ok(all)
    }

    /// For preparing an object's weights in this process. Its arithmetic is as near the object's as
    /// any recent machine can come, so the weights do not depend on which one that is.
    pub fn for_preparing(&self) -> Result<Self> {
        let (host, named) = (Triple::host(), |cpu| Level::named(cpu).expect("it names a level"));
        let most = match self.cpu {
            _ if host.architecture != Architecture::X86_64 => named(Cpu::Armv8),
            Cpu::Native if self.is_x86() => self.level,
            Cpu::V2 => named(Cpu::V2),
            _ => named(Cpu::V3),
        }
        .capabilities;
        // Layouts for short vectors do not suit longer ones.
        Self::new(host, of_host(most)?, self.cpu, self.wide_vectors && self.is_x86(), false)
    }

    pub(crate) fn is_x86(&self) -> bool {
        self.level.capabilities.contains(Capabilities::SSE)
    }

    /// For code that must run before the processor has been checked.
    pub(crate) fn baseline(&self) -> Result<OwnedTargetIsa> {
        let builder = isa::lookup(self.literal.triple().clone()).map_err(internal)?;
        builder.finish(self.literal.flags().clone()).map_err(internal)
    }

    fn new(
        triple: Triple,
        level: Level,
        cpu: Cpu,
        wide_vectors: bool,
        is_pic: bool,
    ) -> Result<Self> {
        let is_native = cpu == Cpu::Native && triple.architecture == Triple::host().architecture;
        let mut builder = isa::lookup(triple).map_err(internal)?;
        for flag in features(level.capabilities).filter_map(|feature| feature.cranelift_flag) {
            builder.enable(flag).map_err(internal)?;
        }
        let optimizing = builder.finish(flags("speed", is_pic)?).map_err(internal)?;
        let literal = builder.finish(flags("none", is_pic)?).map_err(internal)?;
        let machine = match wide_vectors {
            true => level.machine(is_native),
            false => level.machine(is_native).for_cranelift(),
        };
        Ok(Self { machine, level, optimizing, literal, cpu, wide_vectors })
    }
}

fn of_host(most: Capabilities) -> Result<Level> {
    Level::of_host(most).ok_or_else(|| {
        Error::new("this processor is neither AArch64 nor x86-64-v2 (SSE4.2) or later")
    })
}

fn chosen(triple: Option<&str>, cpu: Cpu) -> Result<(Triple, Level)> {
    let triple = triple.map_or(Ok(Triple::host()), parse)?;
    let is_x86 = triple.architecture == Architecture::X86_64;
    let mut most = Capabilities::all();
    let system = triple.operating_system;
    most.set(Capabilities::MATRICES | Capabilities::DOT_OCTETS, system == OperatingSystem::Linux);
    // Only there can an object learn whether an AArch64 has them.
    most.set(
        Capabilities::DOT_BYTES,
        is_x86 || system == OperatingSystem::Linux || system.is_like_darwin(),
    );
    let level = match cpu {
        Cpu::Native if is_x86 == cfg!(target_arch = "x86_64") => None,
        Cpu::Native | Cpu::Portable if is_x86 => Some(Cpu::V3),
        Cpu::Native | Cpu::Portable if system.is_like_darwin() => Some(Cpu::Armv8Dot),
        Cpu::Native | Cpu::Portable => Some(Cpu::Armv8),
        _ => Some(cpu),
    };
    let level = level.and_then(Level::named).map_or_else(|| of_host(most), Ok)?;
    require!(
        is_x86 == level.capabilities.contains(Capabilities::SSE)
            && most.contains(level.capabilities),
        "the target {triple} has no processor {level}: choose another cpu"
    );
    Ok((triple, level))
}

fn parse(name: &str) -> Result<Triple> {
    const EXPECTED: &str = "expected x86-64 or AArch64 with ELF or Mach-O files, or x86-64 Windows, such as \
        aarch64-unknown-linux-gnu, aarch64-apple-darwin or x86_64-pc-windows-msvc";
    let unknown = |error| Error::new(format!("unknown target {name:?} ({error}): {EXPECTED}"));
    let triple: Triple = name.parse().map_err(unknown)?;
    require!(
        matches!(
            triple.architecture,
            Architecture::X86_64 | Architecture::Aarch64(Aarch64Architecture::Aarch64)
        ) && triple.pointer_width() == Ok(PointerWidth::U64)
            && match (triple.binary_format, CallConv::triple_default(&triple)) {
                (
                    BinaryFormat::Elf | BinaryFormat::Macho,
                    CallConv::SystemV | CallConv::AppleAarch64,
                ) => true,
                (BinaryFormat::Coff, CallConv::WindowsFastcall) =>
                    triple.architecture == Architecture::X86_64,
                _ => false,
            },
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
