//! Control flow.

use crate::Region;

/// Both regions take all operands. The body returns the leading ones, which are carried and are
/// the op's results; the others stay fixed.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct While {
    pub condition: Region,
    pub body: Region,
}

/// Operands: an i32 scalar, then the arguments that every branch takes. An index out of range
/// chooses the last branch.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Case {
    pub branches: Vec<Region>,
}

/// Applies a region over scalars at each index of the first `inputs` operands.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Map {
    pub inputs: usize,
    pub body: Region,
}
