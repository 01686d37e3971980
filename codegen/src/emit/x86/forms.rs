//! The encodings of each vector instruction. AVX2 has 16- and 32-byte values and uses VEX; AVX-512
//! has 32- and 64-byte values and uses EVEX, which reaches all 32 registers.

use iced_x86::Code;
use pastey::paste;

use super::Emitter;
use super::assembler::{Masking, Operand};

/// The codes for half and for whole registers, in AVX2 and then in AVX-512.
#[derive(Clone, Copy)]
pub struct Form([[Code; 2]; 2]);

const NONE: [Code; 2] = [Code::INVALID; 2];

/// `destination, register, register or memory`. The suffixes are those of the EVEX codes.
macro_rules! three {
    ($name:ident $($broadcast:ident $($rounding:ident)?)?) => { paste! { Form([
        [Code::[<VEX_ $name _xmm_xmm_xmmm128>], Code::[<VEX_ $name _ymm_ymm_ymmm256>]],
        [
            Code::[<EVEX_ $name _ymm_k1z_ymm_ymmm256 $($broadcast)?>],
            Code::[<EVEX_ $name _zmm_k1z_zmm_zmmm512 $($broadcast $(_ $rounding)?)?>],
        ],
    ]) } };
}

/// `destination, register or memory`
macro_rules! two {
    ($name:ident $($broadcast:ident $rounding:ident)?) => { paste! { Form([
        [Code::[<VEX_ $name _xmm_xmmm128>], Code::[<VEX_ $name _ymm_ymmm256>]],
        [
            Code::[<EVEX_ $name _ymm_k1z_ymmm256 $($broadcast)?>],
            Code::[<EVEX_ $name _zmm_k1z_zmmm512 $($broadcast _ $rounding)?>],
        ],
    ]) } };
}

/// `destination, register, immediate`
macro_rules! shift {
    ($name:ident $broadcast:ident) => {
        paste! { Form([
            [Code::[<VEX_ $name _xmm_xmm_imm8>], Code::[<VEX_ $name _ymm_ymm_imm8>]],
            [
                Code::[<EVEX_ $name _ymm_k1z_ymmm256 $broadcast _imm8>],
                Code::[<EVEX_ $name _zmm_k1z_zmmm512 $broadcast _imm8>],
            ],
        ]) }
    };
}

/// Widens the elements of a source whose sizes are given for 16, 32 and 64 bytes of result.
macro_rules! widen {
    ($name:ident $x:ident $y:ident $z:ident) => {
        paste! { Form([
            [Code::[<VEX_ $name _xmm_ $x>], Code::[<VEX_ $name _ymm_ $y>]],
            [Code::[<EVEX_ $name _ymm_k1z_ $y>], Code::[<EVEX_ $name _zmm_k1z_ $z>]],
        ]) }
    };
}

macro_rules! vex {
    ($half:ident $whole:ident) => {
        Form([[Code::$half, Code::$whole], NONE])
    };
}

macro_rules! evex {
    ($half:ident $whole:ident) => {
        Form([NONE, [Code::$half, Code::$whole]])
    };
}

/// Half registers hold only 32-bit lanes, so a 64-bit form needs no code for them.
macro_rules! whole {
    ($avx2:ident $avx512:ident) => {
        Form([[Code::INVALID, Code::$avx2], [Code::INVALID, Code::$avx512]])
    };
}

impl Form {
    const fn or(self, evex: Self) -> Self {
        Self([self.0[0], evex.0[1]])
    }
}

/// The forms for 32-bit and for 64-bit lanes.
pub type ByWidth = [Form; 2];
/// The codes of an instruction of one size, in AVX2 and in AVX-512.
pub type Either = [Code; 2];

pub const LOAD: Form = two!(Vmovups);
pub const STORE: Form = vex!(VEX_Vmovups_xmmm128_xmm VEX_Vmovups_ymmm256_ymm)
    .or(evex!(EVEX_Vmovups_ymmm256_k1z_ymm EVEX_Vmovups_zmmm512_k1z_zmm));
pub const MASKED_LOAD: Form = vex!(VEX_Vmaskmovps_xmm_xmm_m128 VEX_Vmaskmovps_ymm_ymm_m256);
pub const MASKED_STORE: Form = vex!(VEX_Vmaskmovps_m128_xmm_xmm VEX_Vmaskmovps_m256_ymm_ymm);
/// With a mask of bytes, for 16, 32 and 64 of them.
pub const LOAD_BYTES: [Code; 3] = [
    Code::EVEX_Vmovdqu8_xmm_k1z_xmmm128,
    Code::EVEX_Vmovdqu8_ymm_k1z_ymmm256,
    Code::EVEX_Vmovdqu8_zmm_k1z_zmmm512,
];
pub const STORE_BYTES: [Code; 3] = [
    Code::EVEX_Vmovdqu8_xmmm128_k1z_xmm,
    Code::EVEX_Vmovdqu8_ymmm256_k1z_ymm,
    Code::EVEX_Vmovdqu8_zmmm512_k1z_zmm,
];
/// For 4, 8, 16 and 32 bytes.
pub const LOAD_PIECE: [Either; 4] = [
    [Code::VEX_Vmovd_xmm_rm32, Code::EVEX_Vmovd_xmm_rm32],
    [Code::VEX_Vmovq_xmm_xmmm64, Code::EVEX_Vmovq_xmm_xmmm64],
    [Code::VEX_Vmovups_xmm_xmmm128, Code::EVEX_Vmovups_xmm_k1z_xmmm128],
    [Code::INVALID, Code::EVEX_Vmovups_ymm_k1z_ymmm256],
];
/// For 1 to 32 bytes. The first three take a lane.
pub const STORE_PIECE: [Either; 6] = [
    [Code::VEX_Vpextrb_r32m8_xmm_imm8, Code::EVEX_Vpextrb_r32m8_xmm_imm8],
    [Code::VEX_Vpextrw_r32m16_xmm_imm8, Code::EVEX_Vpextrw_r32m16_xmm_imm8],
    [Code::VEX_Vextractps_rm32_xmm_imm8, Code::EVEX_Vextractps_rm32_xmm_imm8],
    [Code::VEX_Vmovq_xmmm64_xmm, Code::EVEX_Vmovq_xmmm64_xmm],
    [Code::VEX_Vmovups_xmmm128_xmm, Code::EVEX_Vmovups_xmmm128_k1z_xmm],
    [Code::INVALID, Code::EVEX_Vmovups_ymmm256_k1z_ymm],
];
pub const STORE_FIRST_LANE: Either = [Code::VEX_Vmovd_rm32_xmm, Code::EVEX_Vmovd_rm32_xmm];
/// Of 32 and of 64 bytes.
pub const UPPER_HALF: [Either; 2] = [
    [Code::VEX_Vextractf128_xmmm128_ymm_imm8, Code::EVEX_Vextractf32x4_xmmm128_k1z_ymm_imm8],
    [Code::INVALID, Code::EVEX_Vextractf32x8_ymmm256_k1z_zmm_imm8],
];
pub const INSERT_HALF: Either =
    [Code::VEX_Vinsertf128_ymm_ymm_xmmm128_imm8, Code::EVEX_Vinsertf32x4_ymm_k1z_ymm_xmmm128_imm8];
pub const BROADCAST: ByWidth = [
    vex!(VEX_Vbroadcastss_xmm_m32 VEX_Vbroadcastss_ymm_m32)
        .or(evex!(EVEX_Vbroadcastss_ymm_k1z_xmmm32 EVEX_Vbroadcastss_zmm_k1z_xmmm32)),
    whole!(VEX_Vbroadcastsd_ymm_m64 EVEX_Vbroadcastsd_zmm_k1z_xmmm64),
];
pub const SPLAT: ByWidth =
    [widen!(Vpbroadcastd xmmm32 xmmm32 xmmm32), widen!(Vpbroadcastq xmmm64 xmmm64 xmmm64)];

/// Each widening is unsigned, then signed.
pub const BYTES_TO_HALVES: [Form; 2] =
    [widen!(Vpmovzxbw xmmm64 xmmm128 ymmm256), widen!(Vpmovsxbw xmmm64 xmmm128 ymmm256)];
pub const BYTES_TO_I32: [Form; 2] =
    [widen!(Vpmovzxbd xmmm32 xmmm64 xmmm128), widen!(Vpmovsxbd xmmm32 xmmm64 xmmm128)];
pub const HALVES_TO_I32: [Form; 2] =
    [widen!(Vpmovzxwd xmmm64 xmmm128 ymmm256), widen!(Vpmovsxwd xmmm64 xmmm128 ymmm256)];
pub const I32_TO_I64: [Form; 2] =
    [widen!(Vpmovzxdq xmmm64 xmmm128 ymmm256), widen!(Vpmovsxdq xmmm64 xmmm128 ymmm256)];
pub const I32_TO_BYTES: Form = evex!(EVEX_Vpmovdb_xmmm64_k1z_ymm EVEX_Vpmovdb_xmmm128_k1z_zmm);
pub const I32_TO_HALVES: Form = evex!(EVEX_Vpmovdw_xmmm128_k1z_ymm EVEX_Vpmovdw_ymmm256_k1z_zmm);

pub const I32_TO_FLOAT: ByWidth = [
    two!(Vcvtdq2ps b32 er),
    whole!(VEX_Vcvtdq2pd_ymm_xmmm128 EVEX_Vcvtdq2pd_zmm_k1z_ymmm256b32_er),
];
pub const FLOAT_TO_I32: ByWidth = [
    two!(Vcvttps2dq b32 sae),
    whole!(VEX_Vcvttpd2dq_xmm_ymmm256 EVEX_Vcvttpd2dq_ymm_k1z_zmmm512b64_sae),
];
pub const F16_TO_F32: Form = vex!(VEX_Vcvtph2ps_xmm_xmmm64 VEX_Vcvtph2ps_ymm_xmmm128)
    .or(evex!(EVEX_Vcvtph2ps_ymm_k1z_xmmm128 EVEX_Vcvtph2ps_zmm_k1z_ymmm256_sae));
pub const F32_TO_F16: Form = vex!(VEX_Vcvtps2ph_xmmm64_xmm_imm8 VEX_Vcvtps2ph_xmmm128_ymm_imm8)
    .or(evex!(EVEX_Vcvtps2ph_xmmm128_k1z_ymm_imm8 EVEX_Vcvtps2ph_ymmm256_k1z_zmm_imm8_sae));
pub const F32_TO_F64: Form =
    whole!(VEX_Vcvtps2pd_ymm_xmmm128 EVEX_Vcvtps2pd_zmm_k1z_ymmm256b32_sae);
pub const F64_TO_F32: Form = whole!(VEX_Vcvtpd2ps_xmm_ymmm256 EVEX_Vcvtpd2ps_ymm_k1z_zmmm512b64_er);

pub const FLOAT_ADD: ByWidth = [three!(Vaddps b32 er), three!(Vaddpd b64 er)];
pub const FLOAT_SUB: ByWidth = [three!(Vsubps b32 er), three!(Vsubpd b64 er)];
pub const FLOAT_MUL: ByWidth = [three!(Vmulps b32 er), three!(Vmulpd b64 er)];
pub const FLOAT_DIV: ByWidth = [three!(Vdivps b32 er), three!(Vdivpd b64 er)];
pub const FLOAT_MIN: ByWidth = [three!(Vminps b32 sae), three!(Vminpd b64 sae)];
pub const FLOAT_MAX: ByWidth = [three!(Vmaxps b32 sae), three!(Vmaxpd b64 sae)];
pub const SQRT: ByWidth = [two!(Vsqrtps b32 er), two!(Vsqrtpd b64 er)];
pub const ROUND: ByWidth = [
    vex!(VEX_Vroundps_xmm_xmmm128_imm8 VEX_Vroundps_ymm_ymmm256_imm8)
        .or(evex!(EVEX_Vrndscaleps_ymm_k1z_ymmm256b32_imm8 EVEX_Vrndscaleps_zmm_k1z_zmmm512b32_imm8_sae)),
    whole!(VEX_Vroundpd_ymm_ymmm256_imm8 EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae),
];
pub const FMA_132: ByWidth = [three!(Vfmadd132ps b32 er), three!(Vfmadd132pd b64 er)];
pub const FMA_213: ByWidth = [three!(Vfmadd213ps b32 er), three!(Vfmadd213pd b64 er)];
pub const FMA_231: ByWidth = [three!(Vfmadd231ps b32 er), three!(Vfmadd231pd b64 er)];

pub const AND: Form = three!(Vandps b32);
/// `!a & b`
pub const NOT_AND: Form = three!(Vandnps b32);
pub const OR: Form = three!(Vorps b32);
pub const XOR: Form = three!(Vxorps b32);

pub const ADD: ByWidth = [three!(Vpaddd b32), three!(Vpaddq b64)];
pub const SUB: ByWidth = [three!(Vpsubd b32), three!(Vpsubq b64)];
pub const MUL: ByWidth = [three!(Vpmulld b32), whole!(INVALID EVEX_Vpmullq_zmm_k1z_zmm_zmmm512b64)];
pub const MUL_LOW_HALVES: Form = three!(Vpmuludq b64);
pub const MUL_SIGNED_HALVES: Form = three!(Vpmuldq b64);
pub const MUL_ADD_BYTES: Form = three!(Vpmaddubsw);
pub const ADD_HALVES: Form = three!(Vpaddw);
pub const MUL_ADD_PAIRS: Form = three!(Vpmaddwd);
pub const ACCUMULATE_PAIRS: Form = three!(Vpdpwssd b32);
pub const ACCUMULATE_BYTES: Form = three!(Vpdpbusd b32);
pub const ACCUMULATE_BFLOATS: Form =
    evex!(EVEX_Vdpbf16ps_ymm_k1z_ymm_ymmm256b32 EVEX_Vdpbf16ps_zmm_k1z_zmm_zmmm512b32);
pub const MIN_SIGNED: Form = three!(Vpminsd b32);
pub const MAX_SIGNED: Form = three!(Vpmaxsd b32);
pub const MIN_UNSIGNED: Form = three!(Vpminud b32);
pub const MAX_UNSIGNED: Form = three!(Vpmaxud b32);

/// Each shift is by lanes, then by an immediate.
pub const SHIFT_LEFT: [ByWidth; 2] =
    [[three!(Vpsllvd b32), three!(Vpsllvq b64)], [shift!(Vpslld b32), shift!(Vpsllq b64)]];
pub const SHIFT_RIGHT_UNSIGNED: [ByWidth; 2] =
    [[three!(Vpsrlvd b32), three!(Vpsrlvq b64)], [shift!(Vpsrld b32), shift!(Vpsrlq b64)]];
pub const SHIFT_RIGHT_SIGNED: [ByWidth; 2] = [
    [three!(Vpsravd b32), whole!(INVALID EVEX_Vpsravq_zmm_k1z_zmm_zmmm512b64)],
    [shift!(Vpsrad b32), whole!(INVALID EVEX_Vpsraq_zmm_k1z_zmmm512b64_imm8)],
];

/// With AVX-512, comparisons write a mask register.
pub const FLOAT_COMPARE: ByWidth = [
    vex!(VEX_Vcmpps_xmm_xmm_xmmm128_imm8 VEX_Vcmpps_ymm_ymm_ymmm256_imm8)
        .or(evex!(EVEX_Vcmpps_kr_k1_ymm_ymmm256b32_imm8 EVEX_Vcmpps_kr_k1_zmm_zmmm512b32_imm8_sae)),
    whole!(VEX_Vcmppd_ymm_ymm_ymmm256_imm8 EVEX_Vcmppd_kr_k1_zmm_zmmm512b64_imm8_sae),
];
pub const SIGNED_COMPARE: ByWidth = [
    evex!(EVEX_Vpcmpd_kr_k1_ymm_ymmm256b32_imm8 EVEX_Vpcmpd_kr_k1_zmm_zmmm512b32_imm8),
    whole!(INVALID EVEX_Vpcmpq_kr_k1_zmm_zmmm512b64_imm8),
];
pub const UNSIGNED_COMPARE: ByWidth = [
    evex!(EVEX_Vpcmpud_kr_k1_ymm_ymmm256b32_imm8 EVEX_Vpcmpud_kr_k1_zmm_zmmm512b32_imm8),
    whole!(INVALID EVEX_Vpcmpuq_kr_k1_zmm_zmmm512b64_imm8),
];
pub const EQUAL: ByWidth = [
    vex!(VEX_Vpcmpeqd_xmm_xmm_xmmm128 VEX_Vpcmpeqd_ymm_ymm_ymmm256),
    whole!(VEX_Vpcmpeqq_ymm_ymm_ymmm256 INVALID),
];
pub const GREATER: ByWidth = [
    vex!(VEX_Vpcmpgtd_xmm_xmm_xmmm128 VEX_Vpcmpgtd_ymm_ymm_ymmm256),
    whole!(VEX_Vpcmpgtq_ymm_ymm_ymmm256 INVALID),
];
pub const MASK_TO_LANES: ByWidth =
    [evex!(EVEX_Vpmovm2d_ymm_kr EVEX_Vpmovm2d_zmm_kr), whole!(INVALID EVEX_Vpmovm2q_zmm_kr)];
/// One bit for each 32 bits, in a general register or with AVX-512 a mask register.
pub const SIGN_BITS: Form = vex!(VEX_Vmovmskps_r32_xmm VEX_Vmovmskps_r32_ymm)
    .or(evex!(EVEX_Vpmovd2m_kr_ymm EVEX_Vpmovd2m_kr_zmm));

pub const BLEND: Form = vex!(VEX_Vblendvps_xmm_xmm_xmmm128_xmm VEX_Vblendvps_ymm_ymm_ymmm256_ymm)
    .or(evex!(EVEX_Vblendmps_ymm_k1z_ymm_ymmm256b32 EVEX_Vblendmps_zmm_k1z_zmm_zmmm512b32));
pub const MASKED_BLEND: ByWidth = [BLEND, whole!(INVALID EVEX_Vblendmpd_zmm_k1z_zmm_zmmm512b64)];
pub const FIXED_BLEND: Form =
    vex!(VEX_Vblendps_xmm_xmm_xmmm128_imm8 VEX_Vblendps_ymm_ymm_ymmm256_imm8);
/// The same order of four 32-bit pieces in each 16 bytes.
pub const PERMUTE_WITHIN: Form =
    vex!(VEX_Vpermilps_xmm_xmmm128_imm8 VEX_Vpermilps_ymm_ymmm256_imm8)
        .or(evex!(EVEX_Vpermilps_ymm_k1z_ymmm256b32_imm8 EVEX_Vpermilps_zmm_k1z_zmmm512b32_imm8));
pub const PERMUTE: Form = vex!(INVALID VEX_Vpermps_ymm_ymm_ymmm256)
    .or(evex!(EVEX_Vpermps_ymm_k1z_ymm_ymmm256b32 EVEX_Vpermps_zmm_k1z_zmm_zmmm512b32));
/// Unsigned and signed.
pub const PACK_HALVES: [Form; 2] = [three!(Vpackusdw b32), three!(Vpackssdw b32)];
pub const PACK_BYTES: [Form; 2] = [three!(Vpackuswb), three!(Vpacksswb)];
pub const SHUFFLE_BYTES: Form = three!(Vpshufb);

impl Emitter<'_> {
    /// Emits the code of `form` for vectors of `width` bytes.
    pub(super) fn vector(&mut self, form: Form, width: usize, operands: &[Operand]) {
        self.vector_masked(form, width, operands, Masking::None);
    }

    pub(super) fn either(&mut self, codes: Either, operands: &[Operand]) {
        self.asm.emit(codes[usize::from(self.is_avx512())], operands);
    }

    pub(super) fn vector_masked(
        &mut self,
        form: Form,
        width: usize,
        operands: &[Operand],
        masking: Masking,
    ) {
        let is_whole = width == self.registers.vector_bytes();
        self.asm.emit_masked(
            form.0[usize::from(self.is_avx512())][usize::from(is_whole)],
            operands,
            masking,
        );
    }
}
