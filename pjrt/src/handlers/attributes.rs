//! A call's configuration and types, as handlers read them.

use std::any::Any;
use std::collections::BTreeMap;
use std::ffi::c_void;

use hlolift::ElementType::{self, *};
use hlolift::{CallResult, Setting, Tensor};

use crate::ffi::{Slice, Struct};

pub const TOKEN: i32 = 17;

/// The number of a type in XLA. Its narrow ones are packed, and ours are not.
pub fn data_type(element: ElementType) -> CallResult<i32> {
    Ok(match element {
        Bool => 1,
        I8 => 2,
        I16 => 3,
        I32 => 4,
        I64 => 5,
        U8 => 6,
        U16 => 7,
        U32 => 8,
        U64 => 9,
        F16 => 10,
        F32 => 11,
        F64 => 12,
        C64 => 15,
        BF16 => 16,
        C128 => 18,
        F8E5M2 => 19,
        F8E4M3FN => 20,
        F8E4M3B11FNUZ => 23,
        F8E5M2FNUZ => 24,
        F8E4M3FNUZ => 25,
        F8E4M3 => 28,
        F8E3M4 => 29,
        F8E8M0FNU => 33,
        _ => return Err(format!("a handler cannot be given elements of {element}").into()),
    })
}

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Attributes {
    count: usize,
    kinds: *const i32,
    names: *const *const c_void,
    values: *const *const c_void,
}

#[repr(C)]
struct Scalar(i32, *const u8);

#[repr(C)]
struct Array(i32, usize, *const u8);

/// Owns all that some [`Attributes`] point to.
#[derive(Default)]
pub struct Store(Vec<Box<dyn Any>>);

impl Store {
    fn keep<T: 'static>(&mut self, value: T) -> *const c_void {
        self.0.push(Box::new(value));
        self.0.last().map_or(std::ptr::null(), |own| std::ptr::from_ref(&**own).cast())
    }

    fn list<T: 'static>(&mut self, items: Vec<T>) -> *const T {
        let start = items.as_ptr();
        self.keep(items);
        start
    }

    fn text(&mut self, bytes: &[u8]) -> *const c_void {
        let owned = bytes.to_vec();
        let span = Slice::of(&owned);
        self.keep(owned);
        self.keep(span)
    }

    /// Handlers search the names in their order.
    pub fn dictionary(&mut self, entries: &BTreeMap<String, Setting>) -> CallResult<Attributes> {
        let names = entries.keys().map(|name| self.text(name.as_bytes())).collect();
        let (kinds, values) =
            entries.values().map(|value| self.value(value)).collect::<CallResult<_>>()?;
        Ok(Attributes {
            count: entries.len(),
            kinds: self.list(kinds),
            names: self.list(names),
            values: self.list(values),
        })
    }

    fn value(&mut self, setting: &Setting) -> CallResult<(i32, *const c_void)> {
        let [array, dictionary, scalar, string] = [1, 2, 3, 4];
        let tensor = match setting {
            Setting::Bytes(bytes) => return Ok((string, self.text(bytes))),
            Setting::Dictionary(entries) => {
                let entries = Struct::new(self.dictionary(entries)?);
                return Ok((dictionary, self.keep(entries)));
            }
            Setting::Tensor(literal) => Tensor::from(literal.clone()),
            &Setting::Bool(value) => Tensor::scalar(value),
            &Setting::Integer(value) => Tensor::scalar(value),
            &Setting::Float(bits) => Tensor::scalar(f64::from_bits(bits)),
            Setting::List(items) => {
                let integer = |item: &Setting| {
                    if let &Setting::Integer(value) = item { Some(value) } else { None }
                };
                let integers: Vec<_> = items
                    .iter()
                    .map(integer)
                    .collect::<Option<_>>()
                    .ok_or("a handler cannot be given a list")?;
                Tensor::from_slice(&[items.len()], &integers)?
            }
        };
        // The copy is aligned.
        let tensor = tensor.detached()?;
        let (element, ty, data) =
            (data_type(tensor.ty().element)?, tensor.ty().clone(), tensor.bytes().as_ptr());
        self.keep(tensor);
        Ok(match ty.rank() {
            0 => (scalar, self.keep(Scalar(element, data))),
            _ => (array, self.keep(Array(element, ty.len(), data))),
        })
    }
}
