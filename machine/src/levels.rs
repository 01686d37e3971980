//! The processors that can be named: the one list of them.

use std::fmt;

use crate::{Caches, Capabilities, Machine, host};

/// The processor to compile for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cpu {
    /// The one that is compiling
    Native,
    /// Any recent one: x86-64-v3, or AArch64
    Portable,
    /// With SSE4.2
    V2,
    /// With AVX2 and FMA
    V3,
    /// With AVX-512
    V4,
    /// With AVX-512 and its integer products
    V4Vnni,
    /// With AVX-512 and its integer and bf16 products
    V4Bf16,
    /// With all of those and AMX, on Linux
    V4Amx,
    /// With AVX2 and its integer products, AVX-VNNI
    V3Vnni,
    /// Any AArch64
    Armv8,
    /// AArch64 with its products of bytes
    Armv8Dot,
    /// AArch64 with i8mm and bf16 too, on Linux
    Armv8Matrix,
}

/// Each level with the one that it builds on, and what it adds. Of two that a processor has, the later is better.
const LEVELS: &[(Cpu, &str, &str, Option<Cpu>, Capabilities)] = {
    use Capabilities as Has;
    &[
        (Cpu::V2, "x86-64-v2", "With SSE4.2", None, Has::SSE),
        (Cpu::V3, "x86-64-v3", "With AVX2 and FMA", Some(Cpu::V2), Has::AVX2.union(Has::FMA)),
        (Cpu::V3Vnni, "x86-64-v3-vnni", "With AVX-VNNI too", Some(Cpu::V3), Has::DOT_BYTES),
        (Cpu::V4, "x86-64-v4", "With AVX-512", Some(Cpu::V3), Has::AVX512),
        (
            Cpu::V4Vnni,
            "x86-64-v4-vnni",
            "With its integer products too",
            Some(Cpu::V4),
            Has::DOT_BYTES,
        ),
        (
            Cpu::V4Bf16,
            "x86-64-v4-bf16",
            "With its bf16 products too",
            Some(Cpu::V4Vnni),
            Has::DOT_BFLOATS,
        ),
        (Cpu::V4Amx, "x86-64-v4-amx", "With AMX too, on Linux", Some(Cpu::V4Bf16), Has::MATRICES),
        (Cpu::Armv8, "armv8-a", "Any AArch64", None, Has::NEON.union(Has::FMA).union(Has::BY_LANE)),
        (
            Cpu::Armv8Dot,
            "armv8-a+dotprod",
            "With its integer products",
            Some(Cpu::Armv8),
            Has::DOT_BYTES,
        ),
        (
            Cpu::Armv8Matrix,
            "armv8-a+i8mm+bf16",
            "With those too, on Linux",
            Some(Cpu::Armv8Dot),
            Has::DOT_OCTETS.union(Has::DOT_BFLOATS),
        ),
    ]
};

/// A set of capabilities that has a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level {
    pub name: &'static str,
    pub capabilities: Capabilities,
}

impl Level {
    /// The name of each choice, and what it stands for.
    pub fn choices() -> impl Iterator<Item = (&'static str, Cpu, &'static str)> {
        let open = [
            ("native", Cpu::Native, "The one that is compiling"),
            ("portable", Cpu::Portable, "Any recent one: x86-64-v3, or AArch64"),
        ];
        open.into_iter().chain(LEVELS.iter().map(|&(cpu, name, about, ..)| (name, cpu, about)))
    }

    /// `Native` and `Portable` name none.
    pub fn named(choice: Cpu) -> Option<Self> {
        let &(_, name, _, base, more) = LEVELS.iter().find(|row| row.0 == choice)?;
        let base = base.and_then(Self::named).map_or(Capabilities::empty(), |own| own.capabilities);
        Some(Self { name, capabilities: base | more })
    }

    /// From the worst to the best of each architecture.
    pub fn all() -> impl DoubleEndedIterator<Item = (Cpu, Self)> {
        LEVELS.iter().filter_map(|row| Some((row.0, Self::named(row.0)?)))
    }

    /// The best that this process can use with no more than `most`, if it is on a known processor.
    pub fn of_host(most: Capabilities) -> Option<Self> {
        let is_usable =
            |level: &Self| most.contains(level.capabilities) && host::has(level.capabilities);
        Self::all().map(|(_, level)| level).rfind(is_usable)
    }

    /// With the caches of this machine if it `is_native`, so that code for a named processor is the
    /// same wherever it is compiled.
    pub fn machine(self, is_native: bool) -> Machine {
        let caches = is_native.then(host::caches).flatten().unwrap_or(Caches::USUAL);
        Machine { capabilities: self.capabilities, caches, panel_columns: None }
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name)
    }
}
