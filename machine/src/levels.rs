//! The processors that can be named: the one list of them.

use std::fmt;

use crate::{Caches, Capabilities, Machine, host};

/// The processor to compile for. All code for AArch64 runs on any AArch64.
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
}

/// Each level of x86-64, and what it adds to those before it.
const X86: &[(Cpu, &str, &str, Capabilities)] = &[
    (Cpu::V2, "x86-64-v2", "With SSE4.2", Capabilities::SSE),
    (Cpu::V3, "x86-64-v3", "With AVX2 and FMA", Capabilities::AVX2.union(Capabilities::FMA)),
    (Cpu::V4, "x86-64-v4", "With AVX-512", Capabilities::AVX512),
    (Cpu::V4Vnni, "x86-64-v4-vnni", "With its integer products too", Capabilities::DOT_BYTES),
    (Cpu::V4Bf16, "x86-64-v4-bf16", "With its bf16 products too", Capabilities::DOT_BFLOATS),
    (Cpu::V4Amx, "x86-64-v4-amx", "With AMX too, on Linux", Capabilities::MATRICES),
];

/// A set of capabilities that has a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Level {
    pub name: &'static str,
    pub capabilities: Capabilities,
}

impl Level {
    pub const ARM: Self =
        Self { name: "armv8-a", capabilities: Capabilities::NEON.union(Capabilities::FMA) };

    /// The name of each choice, and what it stands for.
    pub fn choices() -> impl Iterator<Item = (&'static str, Cpu, &'static str)> {
        let open = [
            ("native", Cpu::Native, "The one that is compiling"),
            ("portable", Cpu::Portable, "Any recent one: x86-64-v3, or AArch64"),
        ];
        open.into_iter().chain(X86.iter().map(|&(cpu, name, about, _)| (name, cpu, about)))
    }

    /// The level that a choice names on x86-64. `Native` names none.
    pub fn of_x86(choice: Cpu) -> Option<Self> {
        let choice = if choice == Cpu::Portable { Cpu::V3 } else { choice };
        Self::all_x86().find(|&(cpu, _)| cpu == choice).map(|(_, level)| level)
    }

    /// The best that this process can use with no more than `most`, if it is on a known processor.
    pub fn of_host(most: Capabilities) -> Option<Self> {
        if cfg!(target_arch = "aarch64") {
            return Some(Self::ARM);
        }
        let is_usable =
            |level: &Self| most.contains(level.capabilities) && host::has(level.capabilities);
        Self::all_x86().map(|(_, level)| level).take_while(is_usable).last()
    }

    /// With the caches of this machine if it `is_native`, so that code for a named processor is the
    /// same wherever it is compiled.
    pub fn machine(self, is_native: bool) -> Machine {
        let caches = is_native.then(host::caches).flatten().unwrap_or(Caches::USUAL);
        Machine { capabilities: self.capabilities, caches }
    }

    fn all_x86() -> impl Iterator<Item = (Cpu, Self)> {
        X86.iter().scan(Capabilities::empty(), |all, &(cpu, name, _, more)| {
            *all |= more;
            Some((cpu, Self { name, capabilities: *all }))
        })
    }
}

impl fmt::Display for Level {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.name)
    }
}
