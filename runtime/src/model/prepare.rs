//! Runs the work that depends only on the weights.

#![allow(unsafe_code)]

use std::sync::Arc;

use bytes::Bytes;
use hlo::open::Solution;
use hlo::{Error, Literal, Result};

use super::{Parameter, checked};
use crate::abi::ALIGNMENT;
use crate::memory::{Buffer, check_memory, guard};
use crate::routine::{Routine, working_bytes};
use crate::{Input, Library, Part, Pool, Tensor, twins};

impl Part {
    /// Runs a stage whose inputs are all weights.
    pub fn prepare(
        self,
        parameters: &[Parameter],
        library: &Library,
        pool: Arc<Pool>,
    ) -> Result<Vec<Tensor>> {
        let routine = Routine::new(self.executable, library, pool)?;
        let executable = &routine.executable;
        let mut results = Vec::new();
        let arena_bytes = routine.measure(&mut Solution::default(), &mut results)?;
        check_memory(working_bytes(arena_bytes, &results), "preparing the weights")?;
        let mut buffers = routine.buffer_table();
        for (slot, ty) in executable.parameters.iter().enumerate() {
            let Input::Parameter(number) = self.inputs[slot] else {
                unreachable!("nothing is prepared yet")
            };
            let Parameter::Weight(weight) = checked(parameters, number, ty)? else {
                return Err(Error::new(format!("parameter {number} was compiled as a weight")));
            };
            buffers[slot] = weight.pointer();
        }

        // The results share one slab, so that middling weights get huge pages too.
        let group_size = if guard().is_some() { 1 } else { results.len().max(1) };
        let first_result = executable.parameters.len();
        let (mut slabs, mut places) = (Vec::new(), Vec::new());
        for group in results.chunks(group_size) {
            let mut end = 0usize;
            for ty in group {
                let start = end.next_multiple_of(ALIGNMENT);
                end = start + ty.bytes();
                places.push((slabs.len(), start..end));
            }
            slabs.push(Buffer::zeroed(end)?);
        }
        for (result, (slab, range)) in places.iter().enumerate() {
            buffers[first_result + result] = slabs[*slab].pointer().wrapping_add(range.start);
        }
        for &(parameter, result) in &executable.donations {
            let (weight, target) = (buffers[parameter], buffers[first_result + result]);
            // SAFETY: a weight and a fresh result, both of this type.
            unsafe { target.copy_from_nonoverlapping(weight, results[result].bytes()) };
            buffers[parameter] = target;
        }
        // SAFETY: the weights' types were checked, and each result has a range of its own.
        unsafe { routine.run(&mut Buffer::zeroed(arena_bytes)?, &mut buffers, &mut [], None)? };

        let slabs: Vec<_> = slabs.into_iter().map(Bytes::from_owner).collect();
        let results = results.iter().zip(places);
        results
            .map(|(ty, (slab, range))| {
                Ok(Literal::new(ty.clone(), slabs[slab].slice(range))?.into())
            })
            .collect()
    }
}

/// Prepared tensors, with those that another model has made too replaced by its own.
pub(super) fn without_twins(prepared: Vec<Tensor>) -> Result<Vec<Tensor>> {
    let twins: Vec<_> = prepared.iter().map(twins::twin).collect();
    let bytes = |tensor: &Tensor| tensor.bytes().len();
    // Any one of them keeps the whole slab.
    let moves =
        2 * twins.iter().flatten().map(bytes).sum::<usize>() > prepared.iter().map(bytes).sum();
    let keep = |(own, twin): (Tensor, Option<Tensor>)| match twin {
        Some(twin) => Ok(twin),
        None if moves => Ok(twins::offer(&Literal::from(&own.detached()?).into())),
        None => Ok(twins::offer(&own)),
    };
    prepared.into_iter().zip(twins).map(keep).collect()
}
