//! The converter turns a write to a list into `concatenate(list[:i], item, list[i + 1:])`, which is
//! how Keras's recurrent layers collect their outputs. The two slices have no static shape, so they
//! are passed on as objects, and their concatenation becomes an update in place.

use hlo::{Dim, Result, Tensor};

use crate::dialects::only;
use crate::dialects::sizes::component;
use crate::dialects::tf::slicing::check_start;
use crate::lower::{Object, Source, Values, objects::Cut};
use crate::math::affine;

pub fn slice<'b>(op: &Source<'b>) -> Result<Values<'b>> {
    let operands = op.inputs()?.map(|input| input.stored);
    match cut(op, operands) {
        Some(cut) => only(op.scope.new_object(Object::Cut(cut))),
        None => only(op.lower_as("tf.Slice", &operands)?[0]),
    }
}

/// A slice of the first axis alone, up to or from a position that is data.
fn cut<'b>(op: &Source<'b>, [whole, begin, sizes]: [Tensor<'b>; 3]) -> Option<Cut> {
    if whole.rank() == 0
        || [begin, sizes].iter().any(|list| list.sizes()[..] != [Dim::from(whole.rank())])
    {
        return None;
    }
    let known = |list, axis| op.open_integer(component(list, axis), "").ok();
    let (position, is_head) = match (known(begin, 0), known(sizes, 0)) {
        (Some(Dim::ZERO), None) => (component(sizes, 0), true),
        (None, Some(size)) if size == -1 => (component(begin, 0), false),
        _ => return None,
    };
    let is_whole = |axis| {
        known(begin, axis) == Some(Dim::ZERO)
            && known(sizes, axis).is_some_and(|size| size == -1 || size == whole.size(axis))
    };
    let keep = |x| op.scope.keep(Some(x));
    (1..whole.rank()).all(is_whole).then(|| Cut {
        whole: keep(whole),
        position: keep(position),
        is_head,
        name: op.size_name("the position"),
    })
}

/// The result of a concatenation along the first axis, if it replaces rows between two cuts.
pub fn write<'b>(op: &Source<'b>) -> Option<Tensor<'b>> {
    let [head, rows, tail] = op.values().ok()?;
    let rows = rows.as_tensor()?;
    let side = |handle, is_head| match op.scope.object(handle)? {
        Object::Cut(cut) if cut.is_head == is_head => {
            op.scope.read(cut.whole, None).zip(op.scope.read(cut.position, None))
        }
        _ => None,
    };
    let ((list, start), (same_list, end)) = (side(head, true)?, side(tail, false)?);
    let fits = list == same_list
        && affine::constant(end - start) == Some(rows.size(0))
        && rows.sizes().get(1..) == list.sizes().get(1..)
        && op.operand_types().all(|ty| op.result_quantization().ok() == Some(ty.quantization()));
    let mut starts = vec![start.full_like(0); list.rank()];
    starts[0] = start;
    fits.then(|| {
        check_start(op, list, 0, start, rows.size(0));
        list.dynamic_update_slice(rows, &starts)
    })
}
