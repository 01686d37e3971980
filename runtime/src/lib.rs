//! Runs models that hlolift has compiled. It holds no compiler.
//!
//! A [`SharedObject`] from `hlolift compile -o model.so` loads as a [`Model`], which is immutable
//! and serves any number of threads, each through an [`Instance`] of its own.
//!
//! ```
//! use hlolift_runtime::{Library, SharedObject, Tensor};
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("model.so");
//! # let text = "func.func @main(%x: tensor<2xf32>) -> tensor<2xf32> {
//! #   %y = stablehlo.negate %x : tensor<2xf32>
//! #   return %y : tensor<2xf32>
//! # }";
//! # let types = [hlolift::Type::new(hlolift::ElementType::F32, &[2])];
//! # let model = hlolift::Model::from_text(text)?;
//! # model.compile_object("negate", &types, &Default::default())?.write(&path, None)?;
//! // SAFETY: `hlolift compile` made this file.
//! let object = unsafe { SharedObject::open(&path)? };
//! assert_eq!(object.description().arguments[0].name.as_deref(), Some("x"));
//!
//! let mut instance = object.load(&Library::default(), None)?.instance()?;
//! let results = instance.call(&[Tensor::from_slice(&[2], &[1.0f32, -2.0])?])?;
//! assert_eq!(results[0].as_slice::<f32>()?, [-1.0, 2.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! An object that is linked into its program gets threads and library calls from an
//! [`object::Host`]. What this documentation leaves out is for hlolift's other crates, and may
//! change in any release.

#[doc(hidden)]
pub mod abi;
pub mod files;
#[doc(hidden)]
pub mod fork;
#[doc(hidden)]
pub mod interface;
mod library;
mod memory;
mod model;
pub mod object;
mod pool;
#[doc(hidden)]
pub mod process;
mod program;
mod routine;
mod seed;
mod tensor;
#[doc(hidden)]
pub mod timeline;
mod twins;
mod view;

pub use self::object::SharedObject;
#[doc(hidden)]
pub use files::source::read_file;
pub use hlo::ops::Setting;
pub use hlo::{ElementType, Error, Result, Type};
pub use library::{CallResult, Library};
#[doc(hidden)]
pub use memory::{Guard, cgroup_limit, check_memory, memory_limit, with_guard_pages};
#[doc(hidden)]
pub use model::Parameter;
pub use model::{Instance, Model, Scratch};
#[doc(hidden)]
pub use pool::{MAX_THREADS, Pool};
#[doc(hidden)]
pub use program::{
    CheckSite, EntryPoint, Executable, Input, LibraryCall, OpenSizes, Part, Program,
};
#[doc(hidden)]
pub use seed::system_seed;
pub use tensor::Tensor;
#[doc(hidden)]
pub use tensor::WeakTensor;
pub use view::{Element, View, ViewMut};
