//! Kernels as text, for `lower --to kernels`.

use std::fmt::{self, Display, Formatter};

use super::{Address, Block, Carried, Inst, Kernel, MatrixOp, MatrixRows, Statement, Ty, Val};

impl Display for Kernel {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        self.print_block(f, &self.body, 1)
    }
}

impl Kernel {
    fn name(&self, value: Val) -> String {
        match (self.inst(value), self.ty(value)) {
            (&Inst::Constant(bits), Ty::F32) => format!("{:?}", f32::from_bits(bits as u32)),
            (&Inst::Constant(bits), Ty::F64) => format!("{:?}", f64::from_bits(bits)),
            (&Inst::Constant(bits), ty) if ty.bytes() == 4 => (bits as i32).to_string(),
            (&Inst::Constant(bits), _) => (bits as i64).to_string(),
            (Inst::LaneConstants(bits), _) => format!("{bits:x?}"),
            _ => format!("v{}", value.0),
        }
    }

    fn names(&self, values: impl IntoIterator<Item = Val>) -> String {
        values.into_iter().map(|value| self.name(value)).collect::<Vec<_>>().join(", ")
    }

    fn place(&self, address: &Address) -> String {
        let index =
            address.index.map(|(index, scale)| format!(" + {} * {scale}", self.name(index)));
        format!("[{}{} + {}]", self.name(address.base), index.unwrap_or_default(), address.offset)
    }

    fn definition(&self, value: Val) -> String {
        let inst = self.inst(value);
        let op = match inst {
            Inst::Unary(op, _) => format!("{op:?}"),
            Inst::Binary(op, ..) => format!("{op:?}"),
            Inst::Compare(condition, ..) => format!("{condition:?}"),
            Inst::Cast(cast, _) => format!("{cast:?}"),
            Inst::Select(..) => "Select".into(),
            Inst::Fma(..) => "Fma".into(),
            Inst::DotPairs(..) => "DotPairs".into(),
            Inst::DotHalves(..) => "DotHalves".into(),
            Inst::DotBytes(..) => "DotBytes".into(),
            Inst::DotOctets(..) => "DotOctets".into(),
            Inst::DotBfloats(..) => "DotBfloats".into(),
            Inst::Permute(_, order) => format!("Permute{order:?}"),
            Inst::Load(address, storage, span) => {
                return format!("Load{} {span:?} {}", storage.bytes * 8, self.place(address));
            }
            other => return format!("{other:?}"),
        };
        format!("{op} {}", self.names(inst.operands()))
    }

    fn matrix_op(&self, op: &MatrixOp) -> String {
        let rows = |rows: &MatrixRows| {
            format!("{} by {}", self.place(&rows.first), self.name(rows.stride))
        };
        match op {
            MatrixOp::Load { to, from, .. } => format!("Load {to} {}", rows(from)),
            MatrixOp::Store { from, to } => format!("Store {} {from}", rows(to)),
            other => format!("{other:?}"),
        }
    }

    fn carried(&self, carried: &[Carried]) -> (String, String) {
        let list = |pick: fn(&Carried) -> Val| self.names(carried.iter().map(pick));
        if carried.is_empty() {
            return Default::default();
        }
        (
            format!(" with ({}) = ({})", list(|c| c.current), list(|c| c.initial)),
            format!(" next ({}) -> ({})", list(|c| c.next), list(|c| c.result)),
        )
    }

    fn print_block(&self, f: &mut Formatter, block: &Block, depth: usize) -> fmt::Result {
        let pad = "  ".repeat(depth);
        for statement in block {
            match statement {
                Statement::Define(v) => {
                    writeln!(f, "{pad}v{}: {:?} = {}", v.0, self.ty(*v), self.definition(*v))?
                }
                Statement::Store { address, storage, count, value } => {
                    writeln!(
                        f,
                        "{pad}Store{} x{count} {} {}",
                        storage.bytes * 8,
                        self.place(address),
                        self.name(*value)
                    )?;
                }
                Statement::MaskedStore { address, mask, value } => {
                    let (place, values) = (self.place(address), self.names([*mask, *value]));
                    writeln!(f, "{pad}MaskedStore {place} {values}")?;
                }
                Statement::Prefetch(address) => {
                    writeln!(f, "{pad}Prefetch {}", self.place(address))?
                }
                Statement::Matrix(op) => writeln!(f, "{pad}Matrix{}", self.matrix_op(op))?,
                Statement::Call(callee, arguments) => {
                    writeln!(
                        f,
                        "{pad}Call {callee:?} ({})",
                        self.names(arguments.iter().copied())
                    )?;
                }
                Statement::For(s) => {
                    let (before, after) = self.carried(&s.carried);
                    writeln!(
                        f,
                        "{pad}for v{} in {}..{}{before} {{",
                        s.counter.0,
                        self.name(s.start),
                        self.name(s.end)
                    )?;
                    self.print_block(f, &s.body, depth + 1)?;
                    s.again
                        .iter()
                        .try_for_each(|&x| writeln!(f, "{pad}  again if {}", self.name(x)))?;
                    writeln!(f, "{pad}}}{after}")?;
                }
                Statement::While(s) => {
                    let (before, after) = self.carried(&s.carried);
                    writeln!(f, "{pad}loop{before} {{")?;
                    self.print_block(f, &s.head, depth + 1)?;
                    writeln!(f, "{pad}}} while {} {{", self.name(s.condition))?;
                    self.print_block(f, &s.body, depth + 1)?;
                    writeln!(f, "{pad}}}{after}")?;
                }
                Statement::Switch(s) => {
                    writeln!(
                        f,
                        "{pad}switch {} -> ({})",
                        self.name(s.selector),
                        self.names(s.results.iter().copied())
                    )?;
                    for (branch, values) in &s.branches {
                        writeln!(f, "{pad}case {{")?;
                        self.print_block(f, branch, depth + 1)?;
                        writeln!(f, "{pad}}} ({})", self.names(values.iter().copied()))?;
                    }
                }
            }
        }
        Ok(())
    }
}
