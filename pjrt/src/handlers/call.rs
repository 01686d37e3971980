//! One call of a handler: its frame, and its stages.

#![allow(unsafe_code)]

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::mem::offset_of;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};

use hlolift::hosting::{Foreign, LibraryCall};
use hlolift::{CallResult, Setting, Type};

use super::Function;
use super::api::{self, Api, Failure, Future};
use super::attributes::{Attributes, Store, TOKEN, data_type};
use crate::devices::running;
use crate::ffi::Struct;

pub type Handler = unsafe extern "C" fn(*mut c_void) -> Option<Box<Failure>>;
pub type Deleter = unsafe extern "C" fn(*mut c_void);

#[derive(Clone)]
pub struct Bundle {
    /// To instantiate, prepare, initialize and execute.
    pub stages: [Option<Handler>; 4],
    /// By the numbers of the types that a state may have.
    pub deleters: Vec<(i64, Deleter)>,
}

const INSTANTIATE: usize = 0;

#[repr(C)]
struct Buffer {
    element: i32,
    data: *mut u8,
    rank: usize,
    dims: *const usize,
}

#[repr(C)]
struct Buffers {
    count: usize,
    kinds: *const i32,
    buffers: *const *const Struct<Buffer>,
}

#[repr(C)]
struct Frame<'a> {
    api: &'static Struct<Api>,
    context: &'a Invocation<'a>,
    stage: i32,
    operands: Struct<Buffers>,
    results: Struct<Buffers>,
    attributes: Struct<Attributes>,
    /// A handler that goes on after it returns leaves one here.
    future: *const Future,
}

/// The objects that a handler has made in some stages, each with its stage and its type.
pub struct States {
    objects: Mutex<Vec<(i32, i64, *mut c_void)>>,
    deleters: Vec<(i64, Deleter)>,
}

impl States {
    fn new(bundle: &Bundle) -> Self {
        Self { objects: Mutex::default(), deleters: bundle.deleters.clone() }
    }

    pub fn add(&self, stage: i32, type_id: i64, object: *mut c_void) {
        self.objects.lock().unwrap_or_else(PoisonError::into_inner).push((stage, type_id, object));
    }

    pub fn find(&self, stage: i32, type_id: i64) -> Option<*mut c_void> {
        let objects = self.objects.lock().unwrap_or_else(PoisonError::into_inner);
        objects.iter().find(|own| (own.0, own.1) == (stage, type_id)).map(|own| own.2)
    }
}

impl Drop for States {
    fn drop(&mut self) {
        for (_, type_id, object) in
            self.objects.get_mut().unwrap_or_else(PoisonError::into_inner).drain(..)
        {
            // SAFETY: the handler has given us the object, and registered this function for its type.
            self.deleters
                .iter()
                .find(|own| own.0 == type_id)
                .inspect(|own| unsafe { own.1(object) });
        }
    }
}

/// What a handler's context points to.
pub struct Invocation<'a> {
    lasting: &'a States,
    passing: States,
    pub call: Option<Arc<running::Call>>,
    pub device: usize,
}

impl Invocation<'_> {
    pub fn states(&self, stage: i32) -> &States {
        if stage == INSTANTIATE as i32 { self.lasting } else { &self.passing }
    }
}

struct Site {
    bundle: Bundle,
    call: Foreign,
    /// Of the operands and of the results that are tensors.
    elements: [Vec<i32>; 2],
    attributes: Attributes,
    states: States,
    _store: Store,
}

// SAFETY: the attributes are never written, and XLA too lets any thread use a handler's state.
unsafe impl Send for Site {}
// SAFETY: as above.
unsafe impl Sync for Site {}

pub fn plan(bundle: Bundle, site: &LibraryCall, call: Foreign) -> CallResult<Function> {
    let (mut store, none) = (Store::default(), BTreeMap::new());
    let attributes = store.dictionary(match &call.attributes {
        Setting::Dictionary(entries) => entries,
        Setting::Bytes(bytes) if bytes.is_empty() => &none,
        _ => return Err("expected a dictionary of attributes, as in `api_version` 4".into()),
    })?;
    let elements =
        |types: &[Type]| types.iter().map(|ty| data_type(ty.element)).collect::<CallResult<_>>();
    let elements = [elements(&site.operands)?, elements(&site.call.results)?];
    let site =
        Site { states: States::new(&bundle), bundle, call, elements, attributes, _store: store };
    site.invoke(INSTANTIATE..=INSTANTIATE, [&[], &[]])?;
    Ok(Box::new(move |operands, results| {
        let mut inputs =
            Vec::from_iter(operands.iter().map(|operand| operand.bytes().as_ptr().cast_mut()));
        for &[operand, result] in &site.call.aliases {
            results[result].bytes_mut().copy_from_slice(operands[operand].bytes());
        }
        let outputs =
            Vec::from_iter(results.iter_mut().map(|result| result.bytes_mut().as_mut_ptr()));
        site.call.aliases.iter().for_each(|&[operand, result]| inputs[operand] = outputs[result]);
        site.invoke(INSTANTIATE + 1..=3, [&inputs, &outputs])
    }))
}

impl Site {
    fn invoke(&self, stages: std::ops::RangeInclusive<usize>, data: [&[*mut u8]; 2]) -> CallResult {
        const BUFFER: i32 = 1;
        let buffers = [0, 1].map(|side| {
            let mut tensors = 0..;
            let buffer = |dims: &Option<_>| {
                let (tensor, dims) = (
                    dims.as_ref().and_then(|_| tensors.next()),
                    dims.as_deref().unwrap_or(&[][..]),
                );
                let data = tensor.and_then(|own| data[side].get(own).copied()).unwrap_or_default();
                let element = tensor.map_or(TOKEN, |own| self.elements[side][own]);
                Struct::new(Buffer { element, data, rank: dims.len(), dims: dims.as_ptr() })
            };
            Vec::from_iter(self.call.shapes[side].iter().map(buffer))
        });
        let pointers =
            buffers.each_ref().map(|side| Vec::from_iter(side.iter().map(std::ptr::from_ref)));
        let kinds = vec![BUFFER; pointers[0].len().max(pointers[1].len())];
        let (call, device) =
            (running::current(), running::device().map_or(0, |device| device.number));
        let context =
            Invocation { lasting: &self.states, passing: States::new(&self.bundle), call, device };
        for (stage, handler) in
            stages.filter_map(|stage| Some((stage as i32, self.bundle.stages[stage]?)))
        {
            let [operands, results] = pointers.each_ref().map(|own| {
                Struct::new(Buffers {
                    count: own.len(),
                    kinds: kinds.as_ptr(),
                    buffers: own.as_ptr(),
                })
            });
            let (attributes, future) = (Struct::new(self.attributes), std::ptr::null());
            let mut frame = Struct::new(Frame {
                api: &api::API,
                context: &context,
                stage,
                operands,
                results,
                attributes,
                future,
            });
            // Handlers insist on this size, which leaves the future out.
            frame.size = offset_of!(Struct<Frame>, fields) + offset_of!(Frame, future);
            // SAFETY: the frame is as the interface has it, and a future is one that our table has made.
            let failure = unsafe {
                handler((&raw mut frame).cast()).or_else(|| Future::finish(frame.fields.future))
            };
            if let Some(failure) = failure {
                context.call.iter().for_each(|call| call.code.store(failure.code, Relaxed));
                return Err(failure.message.to_string_lossy().into());
            }
        }
        Ok(())
    }
}
