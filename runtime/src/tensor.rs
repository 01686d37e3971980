//! The tensors that cross a model's boundary.

use std::fmt;
use std::sync::atomic::{Ordering, fence};
use std::sync::{Arc, OnceLock, Weak};

use bytes::Bytes;
use hlo::{ElementType, Error, Kind, Literal, Result, Type, require};

use crate::memory::{Buffer, check_memory, is_mapped, set_aside};
use crate::view::{Element, View, elements_mut, is_aligned};

/// A dense array in row-major order. Clones share the elements, and writing copies them first if
/// they are shared.
///
/// ```
/// # use hlolift_runtime::Tensor;
/// let first = Tensor::from_slice(&[2, 2], &[1i32, 2, 3, 4])?;
/// let mut second = first.clone();
/// second.as_mut_slice::<i32>()?[0] = 9;
/// assert_eq!(first.as_slice::<i32>()?, [1, 2, 3, 4]);
/// assert_eq!(second.ty().to_string(), "tensor<2x2xi32>");
/// # Ok::<(), hlolift_runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct Tensor(Arc<Contents>);

/// Finds a read-only tensor for as long as something else keeps it.
pub struct WeakTensor(Weak<Contents>);

impl WeakTensor {
    /// The tensor, if it is still in use.
    pub fn upgrade(&self) -> Option<Tensor> {
        self.0.upgrade().map(Tensor)
    }

    /// Whether it is.
    pub fn is_alive(&self) -> bool {
        self.0.strong_count() > 0
    }
}

struct Contents {
    ty: Type,
    storage: Storage,
}

enum Storage {
    Owned(Buffer),
    /// Read-only and at any alignment. If they are misaligned, the first typed read makes a copy.
    Borrowed(Bytes, OnceLock<Buffer>),
}

impl Tensor {
    /// A copy of `elements`.
    pub fn from_slice<T: Element>(dims: &[usize], elements: &[T]) -> Result<Self> {
        let ty = Type::new(T::TYPE, dims);
        require!(
            byte_size(&ty)? == size_of_val(elements),
            "expected {} elements for {ty}, found {}",
            ty.len(),
            elements.len()
        );
        Ok(Self::owning(ty, Buffer::copy_of(T::as_bytes(elements))?))
    }

    /// A tensor of rank 0.
    pub fn scalar<T: Element>(value: T) -> Self {
        let literal = Literal::new(Type::scalar(T::TYPE), T::as_bytes(&[value]).to_vec());
        literal.expect("an element has the size of its type").into()
    }

    /// A tensor whose bits are all zero.
    pub fn zeros(ty: Type) -> Result<Self> {
        let len = byte_size(&ty)?;
        check_memory(len, &ty)?;
        Ok(Self::owning(ty, Buffer::zeroed(len)?))
    }

    /// As [`Self::zeros`], for a tensor of which much may never be written.
    #[doc(hidden)]
    pub fn sparse_zeros(ty: Type) -> Result<Self> {
        let buffer = Buffer::sparse(byte_size(&ty)?)?;
        Ok(Self::owning(ty, buffer))
    }

    /// Uses little-endian bytes where they lie. A type under 8 bits takes a byte for each element.
    pub fn from_bytes(ty: Type, bytes: impl Into<Bytes>) -> Result<Self> {
        byte_size(&ty)?;
        let literal = Literal::new(ty, bytes)?;
        check_range(literal.ty().element, literal.data())?;
        Ok(literal.into())
    }

    /// A copy in memory of its own, which a donating call can update in place.
    pub fn detached(&self) -> Result<Self> {
        Ok(Self::owning(self.ty().clone(), Buffer::copy_of(self.bytes())?))
    }

    /// A copy for a model to keep as a weight. A large one leaves memory once it has been packed.
    #[doc(hidden)]
    pub fn set_aside(&self) -> Result<Self> {
        match set_aside(self.bytes()) {
            Some(bytes) => Ok(Literal::new(self.ty().clone(), bytes)?.into()),
            None => self.detached(),
        }
    }

    /// A small part of a file is copied, so that it does not keep the whole file alive.
    pub(crate) fn to_keep(&self) -> Result<Self> {
        const MOST_COPIED: usize = 64 << 10;
        let is_copied = self.bytes().len() <= MOST_COPIED && is_mapped(self.bytes());
        if is_copied { self.detached() } else { Ok(self.clone()) }
    }

    /// The element type and the shape.
    pub fn ty(&self) -> &Type {
        &self.0.ty
    }

    /// The size of each axis, outermost first.
    pub fn dims(&self) -> &[usize] {
        &self.0.ty.dims
    }

    /// The elements as little-endian bytes.
    pub fn bytes(&self) -> &[u8] {
        match &self.0.storage {
            Storage::Owned(buffer) => buffer.as_ref(),
            Storage::Borrowed(bytes, _) => bytes,
        }
    }

    /// The elements, if they are of type `T`.
    pub fn as_slice<T: Element>(&self) -> Result<&[T]> {
        self.view()?.as_slice()
    }

    /// The elements, if they are of type `T`. They are copied first if they are shared or read-only.
    pub fn as_mut_slice<T: Element>(&mut self) -> Result<&mut [T]> {
        let (ty, bytes) = self.make_mut()?;
        elements_mut(ty, bytes)
    }

    /// Lets `fill` write the little-endian bytes. Of an element under 8 bits only those low bits
    /// count, except that any byte but zero is true.
    pub fn fill_bytes(&mut self, fill: impl FnOnce(&mut [u8])) -> Result<()> {
        let (&Type { element, .. }, bytes) = self.make_mut()?;
        fill(bytes);
        let unused = 8u32.saturating_sub(element.bits());
        match element.kind() {
            _ if unused == 0 => {}
            Kind::Bool => bytes.iter_mut().for_each(|byte| *byte = (*byte).min(1)),
            Kind::Signed => {
                bytes.iter_mut().for_each(|b| *b = ((*b << unused) as i8 >> unused) as u8)
            }
            _ => bytes.iter_mut().for_each(|byte| *byte &= u8::MAX >> unused),
        }
        Ok(())
    }

    /// Gives a tensor from a file the element type that it stands for. Files hold signed integers
    /// under 8 bits as i8, and other types that they have no name for as ui8. Any other tensor is
    /// returned as it is.
    pub fn restore_element(self, element: ElementType) -> Result<Self> {
        let stored = self.ty().element;
        if stored == element || stand_in(element) != Some(stored) {
            return Ok(self);
        }
        Self::from_bytes(self.ty().with_element(element), self.shared_bytes())
    }

    pub(crate) fn owning(ty: Type, buffer: Buffer) -> Self {
        Self(Arc::new(Contents { ty, storage: Storage::Owned(buffer) }))
    }

    pub(crate) fn view(&self) -> Result<View<'_>> {
        let bytes = match &self.0.storage {
            Storage::Borrowed(bytes, aligned) if !is_aligned(bytes.as_ptr(), self.ty()) => {
                match aligned.get() {
                    Some(copy) => copy.as_ref(),
                    None => {
                        let copy = Buffer::copy_of(bytes)?;
                        aligned.get_or_init(|| copy).as_ref()
                    }
                }
            }
            _ => self.bytes(),
        };
        Ok(View { ty: self.ty(), bytes })
    }

    pub(crate) fn make_mut(&mut self) -> Result<(&Type, &mut [u8])> {
        if !self.is_writable_by(1) {
            *self = self.detached()?;
        }
        match Arc::get_mut(&mut self.0) {
            Some(Contents { ty, storage: Storage::Owned(buffer) }) => Ok((ty, buffer.as_mut())),
            _ => unreachable!("the tensor was just made writable"),
        }
    }

    /// Makes a tensor that nobody else holds one of another shape, with any contents, if its memory suits.
    pub(crate) fn refit(&mut self, ty: &Type) -> bool {
        let Some(Contents { ty: own, storage: Storage::Owned(buffer) }) = Arc::get_mut(&mut self.0)
        else {
            return false;
        };
        let suits = buffer.refit(ty.bytes());
        if suits {
            own.dims.clone_from(&ty.dims);
        }
        suits
    }

    /// The bytes that [`Self::refit`] has room for.
    pub(crate) fn capacity(&self) -> usize {
        if let Storage::Owned(buffer) = &self.0.storage { buffer.capacity() } else { 0 }
    }

    /// Makes a result's buffer the tensor of this type that it starts with.
    pub(crate) fn truncate(&mut self, ty: Type) {
        let Some(Contents { ty: own, storage: Storage::Owned(buffer) }) = Arc::get_mut(&mut self.0)
        else {
            unreachable!("a call has just written it")
        };
        assert!(ty.bytes() <= own.bytes());
        buffer.truncate(ty.bytes());
        *own = ty;
    }

    /// Whether the elements are in writable memory that just `handles` clones refer to.
    pub(crate) fn is_writable_by(&self, handles: usize) -> bool {
        let alone = Arc::strong_count(&self.0) == handles;
        // Orders our writes after the reads of the threads that dropped their clones.
        fence(Ordering::Acquire);
        alone && matches!(self.0.storage, Storage::Owned(_))
    }

    /// Only for a read-only tensor, since a count of its clones no longer says who may read it.
    #[doc(hidden)]
    pub fn downgrade(&self) -> WeakTensor {
        assert!(matches!(self.0.storage, Storage::Borrowed(..)));
        WeakTensor(Arc::downgrade(&self.0))
    }

    pub(crate) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Valid for writes only under [`Self::is_writable_by`].
    pub(crate) fn pointer(&self) -> *mut u8 {
        match &self.0.storage {
            Storage::Owned(buffer) => buffer.pointer(),
            Storage::Borrowed(bytes, _) => bytes.as_ptr().cast_mut(),
        }
    }

    fn shared_bytes(&self) -> Bytes {
        struct Owner(Tensor);
        impl AsRef<[u8]> for Owner {
            fn as_ref(&self) -> &[u8] {
                self.0.bytes()
            }
        }
        Bytes::from_owner(Owner(self.clone()))
    }
}

impl From<Literal> for Tensor {
    fn from(literal: Literal) -> Self {
        let storage = Storage::Borrowed(literal.data().clone(), OnceLock::new());
        Self(Arc::new(Contents { ty: literal.ty().clone(), storage }))
    }
}

#[doc(hidden)]
impl From<&Tensor> for Literal {
    fn from(tensor: &Tensor) -> Self {
        Self::new(tensor.ty().clone(), tensor.shared_bytes()).expect("a tensor has its type's size")
    }
}

/// Compares types and bits, so a NaN equals itself.
impl PartialEq for Tensor {
    fn eq(&self, other: &Self) -> bool {
        let (own, others) = (self.bytes(), other.bytes());
        self.ty() == other.ty() && (std::ptr::eq(own, others) || own == others)
    }
}

impl fmt::Debug for Tensor {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{}", self.ty())
    }
}

/// The type that stands for `element` in a file that has no name for it.
pub(crate) fn stand_in(element: ElementType) -> Option<ElementType> {
    match element.kind() {
        Kind::Signed if element.bits() < 8 => Some(ElementType::I8),
        Kind::Unsigned if element.bits() < 8 => Some(ElementType::U8),
        Kind::Float if element.bits() <= 8 => Some(ElementType::U8),
        _ => None,
    }
}

/// The size of a type whose dimensions came from outside, and may overflow in any order.
pub(crate) fn byte_size(ty: &Type) -> Result<usize> {
    let mut factors = ty.dims.iter().filter(|&&dim| dim > 0);
    factors
        .try_fold(ty.element.bytes(), |bytes, &dim| bytes.checked_mul(dim))
        .map(|_| ty.bytes())
        .ok_or_else(|| Error::new(format!("{ty} is too large: its size overflows")))
}

/// Compiled code relies on the unused bits of a narrow element being its extension.
fn check_range(element: ElementType, bytes: &[u8]) -> Result<()> {
    let bits = element.bits();
    if bits >= 8 {
        return Ok(());
    }
    let value = |byte: u8| if element.is_signed() { i32::from(byte as i8) } else { byte.into() };
    let low = if element.is_signed() { -(1 << (bits - 1)) } else { 0 };
    let range = low..low + (1 << bits);
    match bytes.iter().position(|&byte| !range.contains(&value(byte))) {
        None => Ok(()),
        Some(position) => Err(Error::new(format!(
            "element {position} is {}, which is out of range for {element}",
            value(bytes[position])
        ))),
    }
}
