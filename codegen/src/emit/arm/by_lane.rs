//! A product can take one factor from any lane of a register. So an element that is only multiplied need not be
//! spread over the lanes, and its neighbours come with it in one load.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use crate::kernel::{Address, Block, Inst, Kernel, Span, Statement, Storage, Ty, Val};

/// The kernel with such loads joined, and for each product the lane that it takes of its second operand.
pub fn gather(kernel: &Kernel) -> (Kernel, FxHashMap<Val, usize>) {
    let mut is_factor = vec![true; kernel.value_count()];
    let (mut products, mut blocks) = (Vec::new(), vec![&kernel.body]);
    kernel.walk(&kernel.body, &mut |statement| {
        blocks.extend(statement.blocks());
        let mut others = statement.operands(kernel);
        if let &Statement::Define(value) = statement
            && let Inst::Fma(x, y, sum) | Inst::DotBytes(x, y, sum) | Inst::DotBfloats(x, y, sum) =
                *kernel.inst(value)
            && let Some([whole, single]) =
                [[x, y], [y, x]].into_iter().find(|own| element(kernel, own[1]).is_some())
        {
            products.push((value, whole, single, sum));
            others = [whole, sum][..].into();
        }
        others.iter().for_each(|other| is_factor[other.index()] = false);
    });

    let (mut joined, mut homes) = (kernel.clone(), FxHashMap::default());
    for run in blocks.into_iter().flat_map(|block| runs(kernel, block, &is_factor)) {
        let (_, first) = run.iter().copied().min().expect("no run is empty");
        let (address, storage) = element(kernel, run[0].1).expect("it is such a load");
        joined.redefine(first, Inst::Load(address, storage, Span::First(run.len())));
        homes.extend(run.iter().enumerate().map(|(lane, &(_, load))| (load, (first, lane))));
    }
    let mut lanes = FxHashMap::default();
    for (value, whole, single, sum) in products {
        if let Some(&(home, lane)) = homes.get(&single) {
            let product = match kernel.inst(value) {
                Inst::Fma(..) => Inst::Fma,
                Inst::DotBytes(..) => Inst::DotBytes,
                _ => Inst::DotBfloats,
            };
            joined.redefine(value, product(whole, home, sum));
            lanes.insert(value, lane);
        }
    }
    joined.prune();
    (joined, lanes)
}

/// If the value is one stored element in every lane.
fn element(kernel: &Kernel, value: Val) -> Option<(Address, Storage)> {
    let &Inst::Load(address, storage, Span::Uniform) = kernel.inst(value) else { return None };
    (storage.bytes == kernel.ty(value).bytes()).then_some((address, storage))
}

/// Factors that lie side by side and fill a vector, and each of the others alone, with their positions. No store comes
/// between those of a run.
fn runs(kernel: &Kernel, block: &Block, is_factor: &[bool]) -> Vec<Vec<(usize, Val)>> {
    let (mut loads, mut effects) = (BTreeMap::<_, Vec<_>>::new(), 0);
    for (position, statement) in block.iter().enumerate() {
        match *statement {
            Statement::Define(value)
                if is_factor[value.index()] && kernel.ty(value) != Ty::Index =>
            {
                if let Some((Address { base, index, offset }, storage)) = element(kernel, value) {
                    let row = (effects, base, index, storage.bytes, kernel.ty(value).is_float());
                    loads.entry(row).or_default().push((offset, (position, value)));
                }
            }
            Statement::Define(_) | Statement::Prefetch(_) => {}
            _ => effects += 1,
        }
    }
    let mut runs = Vec::new();
    for ((.., bytes, _), mut row) in loads {
        row.sort_unstable();
        for part in
            row.chunk_by(|a, b| a.0 + bytes as i32 == b.0).flat_map(|own| own.chunks(kernel.lanes))
        {
            let len = if part.len() == kernel.lanes { part.len() } else { 1 };
            runs.extend(part.chunks(len).map(|run| Vec::from_iter(run.iter().map(|own| own.1))));
        }
    }
    runs
}
