//! The kernel IR: structured loops over SSA values, which the emitters translate one to one.
//!
//! A kernel has a number of lanes, and every value but an [`Ty::Index`] has that many. A value
//! that is the same in all of them is called uniform; there is no separate scalar type. With one
//! lane the kernel is scalar code. Lanes that a partial load leaves out hold zero.

mod builder;
mod clamps;
mod control;
mod counters;
mod index;
mod matrix;
mod memory;
mod print;
mod prune;
mod sizes;

pub use builder::KernelBuilder;
pub use indices::Index;
/// Any value can be a term of an index.
pub use indices::Term as Val;
pub use matrix::{MatrixOp, MatrixRows};
pub use memory::pieces;
use smallvec::{SmallVec, smallvec};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ty {
    /// An address, offset or count: one signed 64-bit integer.
    Index,
    I32,
    I64,
    F32,
    F64,
    /// Lanes of all ones or all zeros, as comparing 32-bit values gives.
    Mask32,
    Mask64,
}

impl Ty {
    pub fn bytes(self) -> usize {
        match self {
            Self::I32 | Self::F32 | Self::Mask32 => 4,
            Self::Index | Self::I64 | Self::F64 | Self::Mask64 => 8,
        }
    }

    pub fn bits(self) -> u32 {
        self.bytes() as u32 * 8
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    pub fn is_mask(self) -> bool {
        matches!(self, Self::Mask32 | Self::Mask64)
    }

    /// The mask type of the same width.
    pub fn mask(self) -> Self {
        if self.bytes() == 4 { Self::Mask32 } else { Self::Mask64 }
    }

    /// The integer type of the same width.
    pub fn integer(self) -> Self {
        if self.bytes() == 4 { Self::I32 } else { Self::I64 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    /// Of floats.
    Abs,
    /// Of floats.
    Negate,
    Sqrt,
    Floor,
    Ceil,
    Truncate,
    RoundToEven,
    /// To the nearest f16. Not for Cranelift.
    RoundToHalf,
    /// Only for scalars.
    PopCount,
    /// Only for scalars.
    LeadingZeros,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Sub,
    Mul,
    /// Of floats.
    Div,
    /// Lane by lane, and in vectors only of I64. The caller rules out a zero divisor and overflow, in every lane.
    DivSigned,
    /// The same. The caller rules out a zero divisor, in every lane.
    DivUnsigned,
    /// The high half of the product of two I32.
    MulHighSigned,
    /// The high half of the unsigned product of two indices.
    MulHighUnsigned,
    /// The signed products of the even I32 lanes, each in two lanes. Only for the wide emitter.
    MulEven,
    /// Saturates the lanes of both operands to 16 bits, four of each in turn. Only for the wide emitter.
    PackHalvesSigned,
    PackHalvesUnsigned,
    /// The same from halves to bytes, eight of each in turn.
    PackBytesSigned,
    PackBytesUnsigned,
    /// Each byte of the second operand picks one of the first, from the same 16, or is 0x80 for a zero. Only for
    /// the wide emitter.
    ShuffleBytes,
    /// The first 64 bits of each operand, side by side. Only for NEON.
    LowHalves,
    /// The same with their last.
    HighHalves,
    /// Bitwise ops take floats and masks too.
    And,
    /// `a & !b`
    AndNot,
    Or,
    Xor,
    /// A shift by an amount outside `0..bits` gives an unspecified value.
    ShiftLeft,
    ShiftRightSigned,
    ShiftRightUnsigned,
    MinSigned,
    MaxSigned,
    MinUnsigned,
    MaxUnsigned,
    /// `if a < b { a } else { b }` on floats: `b` if either is NaN or both are zeros.
    PickLess,
    /// `if a > b { a } else { b }` on floats.
    PickGreater,
}

/// Integers compare as signed unless the name says otherwise. With a NaN, only `Ne` and
/// `Unordered` hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Condition {
    Eq,
    Ne,
    Lt,
    Le,
    LtUnsigned,
    LeUnsigned,
    Unordered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cast {
    /// Between types of one width. An integer that becomes a mask must be all ones or all zeros.
    Bits,
    /// From I32 to either float, or from a scalar I64. Rounds to nearest.
    SignedToFloat,
    /// From either float to I32. Truncates; NaN and values out of range give an unspecified value.
    FloatToSigned,
    /// Between F32 and the bits of an f16 in an I32. Not for Cranelift.
    HalfResize,
    /// Between F32 and F64.
    FloatResize,
    /// From I32 to I64, or from Mask32 to Mask64.
    SignExtend,
    ZeroExtend,
    /// From I64 to I32, or from Mask64 to Mask32.
    Narrow,
    /// The first lane of an integer, sign-extended.
    ToIndex,
    /// To a uniform integer.
    FromIndex,
    /// From a mask to the index 1 if any lane is set, else 0.
    AnyLane,
}

/// How an element lies in memory. One narrower than its register is extended or truncated. Except for
/// Cranelift, two bytes that are loaded as F32 are an f16.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Storage {
    pub bytes: usize,
    pub signed: bool,
}

/// `base + index * scale + offset`, in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Address {
    pub base: Val,
    pub index: Option<(Val, u8)>,
    pub offset: i32,
}

impl Address {
    pub fn operands(&self) -> impl Iterator<Item = Val> + use<> {
        [self.base].into_iter().chain(self.index.map(|(index, _)| index))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Span {
    /// One element, to every lane.
    Uniform,
    /// This many consecutive elements, to the first lanes.
    First(usize),
    /// Consecutive elements, as wide as their lanes, to the lanes that a mask sets. Only for the wide emitter.
    Masked(Val),
    /// This many pairs of bytes, each extended to two halves of an I32 lane.
    Pairs(usize),
    /// 16 bytes to each half of eight I32 lanes. The second 16 start so much later. Only for the wide emitter.
    Halves(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Inst {
    /// The same bits in every lane. Constants stand in no block: emitters make them where needed.
    Constant(u64),
    LaneConstants(Box<[u64]>),
    /// A parameter of the machine function.
    Parameter(usize),
    /// The address of the kernel's scratch memory.
    Scratch,
    /// Defined by a control statement.
    Bound,
    Unary(Unary, Val),
    Binary(Binary, Val, Val),
    Compare(Condition, Val, Val),
    Select(Val, Val, Val),
    /// `a * b + c`, rounded once. Only where the target has it.
    Fma(Val, Val, Val),
    /// `c` plus the two products of the signed 16-bit halves of `a` and `b`.
    DotPairs(Val, Val, Val),
    /// `c` plus the four products of the unsigned bytes of `a` and the signed bytes of `b`. Only
    /// where the target has it. With NEON, both are signed.
    DotBytes(Val, Val, Val),
    /// Each operand has two rows of eight signed bytes. Adds their four products to `c`, first those of the first
    /// row of `a`. Only where the target has it.
    DotOctets(Val, Val, Val),
    /// Adds two products of [`Self::DotBytes`] to each 16-bit half of `c`. The caller rules out overflow. Only for the
    /// wide emitter.
    DotHalves(Val, Val, Val),
    /// `c` plus the two products of the bf16 halves of `a` and `b`, with subnormals taken as zero.
    /// Only where the target has it.
    DotBfloats(Val, Val, Val),
    Cast(Cast, Val),
    /// Lane `i` takes the operand's lane `order[i]`.
    Permute(Val, Box<[u8]>),
    Load(Address, Storage, Span),
}

impl Inst {
    pub fn is_constant(&self) -> bool {
        matches!(self, Self::Constant(_) | Self::LaneConstants(_))
    }

    pub fn operands(&self) -> SmallVec<[Val; 3]> {
        match *self {
            Self::Constant(_)
            | Self::LaneConstants(_)
            | Self::Parameter(_)
            | Self::Scratch
            | Self::Bound => smallvec![],
            Self::Unary(_, x) | Self::Cast(_, x) | Self::Permute(x, _) => smallvec![x],
            Self::Binary(_, x, y) | Self::Compare(_, x, y) => smallvec![x, y],
            Self::Select(x, y, z)
            | Self::Fma(x, y, z)
            | Self::DotPairs(x, y, z)
            | Self::DotBytes(x, y, z)
            | Self::DotOctets(x, y, z)
            | Self::DotHalves(x, y, z)
            | Self::DotBfloats(x, y, z) => {
                smallvec![x, y, z]
            }
            Self::Load(address, _, Span::Masked(mask)) => {
                address.operands().chain([mask]).collect()
            }
            Self::Load(address, ..) => address.operands().collect(),
        }
    }
}

pub type Block = Vec<Statement>;

#[derive(Clone, Debug)]
pub enum Statement {
    Define(Val),
    /// Stores the first `count` lanes.
    Store {
        address: Address,
        storage: Storage,
        count: usize,
        value: Val,
    },
    /// The counterpart of [`Span::Masked`].
    MaskedStore {
        address: Address,
        mask: Val,
        value: Val,
    },
    Prefetch(Address),
    /// Only where the target has it.
    Matrix(MatrixOp),
    For(Box<For>),
    /// This and those below are only for procedures.
    While(Box<While>),
    Switch(Box<Switch>),
    /// Passes the arguments as a table.
    Call(Callee, Vec<Val>),
}

/// A value that a loop passes from one iteration to the next.
#[derive(Clone, Copy, Debug)]
pub struct Carried {
    pub initial: Val,
    pub current: Val,
    pub next: Val,
    pub result: Val,
}

#[derive(Clone, Debug)]
pub struct For {
    pub counter: Val,
    pub start: Val,
    pub end: Val,
    pub carried: Vec<Carried>,
    pub body: Block,
    /// The body seldom runs, so the code around it should not pay for it.
    pub rare: bool,
    /// It is a branch: the body runs for `start` alone.
    pub once: bool,
    /// An index that the body computes. If it is 1 and not 0, the counter stays where it is.
    pub again: Option<Val>,
}

#[derive(Clone, Debug)]
pub struct While {
    pub carried: Vec<Carried>,
    pub head: Block,
    /// An index that `head` computes: zero ends the loop.
    pub condition: Val,
    pub body: Block,
}

#[derive(Clone, Debug)]
pub struct Switch {
    /// Out of range, it chooses the last branch.
    pub selector: Val,
    pub branches: Vec<(Block, Vec<Val>)>,
    pub results: Vec<Val>,
}

#[derive(Clone, Copy, Debug)]
pub enum Callee {
    /// Runs all tasks of a kernel. The first argument is their number, and the second is set if
    /// they go to the pool. The table has the others.
    Kernel(usize),
    /// Another piece of the program, which takes the same context.
    Procedure(usize),
    Library(usize),
    Release(usize),
    /// Returns from the procedure unless the first argument, an index, is set. The number and the
    /// other arguments are left in the arena.
    Check(usize),
    /// Takes so much from the context's fuel, and asks whether to stop if none is left.
    Poll(u64),
}

impl Statement {
    /// The values that the statement itself reads, whether before, in or after its blocks.
    pub fn operands(&self, kernel: &Kernel) -> SmallVec<[Val; 3]> {
        let ends = |carried: &Carried| [carried.initial, carried.next];
        match self {
            Self::Define(value) => kernel.inst(*value).operands(),
            Self::Store { address, value, .. } => address.operands().chain([*value]).collect(),
            Self::MaskedStore { address, mask, value } => {
                address.operands().chain([*mask, *value]).collect()
            }
            Self::Prefetch(address) => address.operands().collect(),
            Self::Matrix(op) => op.operands(),
            Self::For(s) => {
                s.carried.iter().flat_map(ends).chain([s.start, s.end]).chain(s.again).collect()
            }
            Self::While(s) => s.carried.iter().flat_map(ends).chain([s.condition]).collect(),
            Self::Switch(s) => s
                .branches
                .iter()
                .flat_map(|(_, values)| values)
                .copied()
                .chain([s.selector])
                .collect(),
            Self::Call(_, arguments) => arguments.as_slice().into(),
        }
    }

    pub fn blocks(&self) -> SmallVec<[&Block; 2]> {
        match self {
            Self::For(s) => smallvec![&s.body],
            Self::While(s) => smallvec![&s.head, &s.body],
            Self::Switch(s) => s.branches.iter().map(|(block, _)| block).collect(),
            _ => smallvec![],
        }
    }
}

/// The two signatures of generated functions, as the runtime's ABI gives them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Takes a table of buffers and a range of tasks.
    Kernel,
    /// Takes the context and returns a status.
    Procedure,
}

#[derive(Clone, Debug)]
pub struct Kernel {
    pub role: Role,
    pub lanes: usize,
    pub scratch_bytes: usize,
    pub body: Block,
    values: Vec<(Inst, Ty)>,
}

impl Kernel {
    pub fn inst(&self, value: Val) -> &Inst {
        &self.values[value.index()].0
    }

    pub fn ty(&self, value: Val) -> Ty {
        self.values[value.index()].1
    }

    /// Its operands must be defined before it.
    pub fn redefine(&mut self, value: Val, inst: Inst) {
        self.values[value.index()].0 = inst;
    }

    pub fn value_count(&self) -> usize {
        self.values.len()
    }

    pub fn constant(&self, value: Val) -> Option<u64> {
        if let Inst::Constant(bits) = self.inst(value) { Some(*bits) } else { None }
    }

    /// The bytes in the widest lane of any vector.
    pub fn widest_lane(&self) -> usize {
        let mut widest = 0;
        self.walk(&self.body, &mut |statement| {
            let defined =
                if let Statement::Define(value) = statement { Some(*value) } else { None };
            let types = statement.operands(self).into_iter().chain(defined).map(|x| self.ty(x));
            widest = types.filter(|&ty| ty != Ty::Index).map(Ty::bytes).fold(widest, usize::max);
        });
        widest
    }

    pub fn has_loop(&self) -> bool {
        let mut has_loop = false;
        self.walk(&self.body, &mut |statement| {
            has_loop |= matches!(statement, Statement::For(_) | Statement::While(_))
        });
        has_loop
    }

    /// Visits every statement, outer ones first.
    pub fn walk<'k>(&'k self, block: &'k Block, visit: &mut impl FnMut(&'k Statement)) {
        for statement in block {
            visit(statement);
            statement.blocks().into_iter().for_each(|inner| self.walk(inner, visit));
        }
    }
}
