//! A whole-program tensor compiler: StableHLO to native CPU code in milliseconds.
//!
//! Load a [`Model`], bind its weights, and compile it. The [`Compiled`] model is immutable and
//! serves any number of threads, each through an [`Instance`] of its own.
//!
//! ```
//! use hlolift::{Model, Options, Tensor};
//!
//! let mut model = Model::from_text(
//!     "func.func @main(%w: tensor<2x2xf32>, %x: tensor<2xf32>) -> tensor<2xf32> {
//!        %y = stablehlo.dot %w, %x : (tensor<2x2xf32>, tensor<2xf32>) -> tensor<2xf32>
//!        return %y : tensor<2xf32>
//!      }",
//! )?;
//! model.bind("w", Tensor::from_slice(&[2, 2], &[1.0f32, 2.0, 3.0, 4.0])?)?;
//! let compiled = model.compile(&Options::default())?;
//!
//! let mut instance = compiled.instance()?;
//! let results = instance.call(&[Tensor::from_slice(&[2], &[1.0f32, 10.0])?])?;
//! assert_eq!(results[0].as_slice::<f32>()?, [21.0, 43.0]);
//! # Ok::<(), hlolift::Error>(())
//! ```
//!
//! [`Model::compile_object`] compiles ahead of time instead, and [`Build`] does so from a build
//! script.
//!
//! A `custom_call` runs the function that the [`Library`] has under its target's name:
//!
//! ```
//! use hlolift::{Model, Options, Tensor};
//!
//! let model = Model::from_text(
//!     "func.func @main(%x: tensor<3xi32>) -> tensor<3xi32> {
//!        %y = stablehlo.custom_call @backwards(%x) : (tensor<3xi32>) -> tensor<3xi32>
//!        return %y : tensor<3xi32>
//!      }",
//! )?;
//! let mut options = Options::default();
//! options.library.register("backwards", |_config, operands, results| {
//!     let result = results[0].as_mut_slice::<i32>()?;
//!     result.copy_from_slice(operands[0].as_slice()?);
//!     result.reverse();
//!     Ok(())
//! });
//! let mut instance = model.compile(&options)?.instance()?;
//! let results = instance.call(&[Tensor::from_slice(&[3], &[1, 2, 3])?])?;
//! assert_eq!(results[0].as_slice::<i32>()?, [3, 2, 1]);
//! # Ok::<(), hlolift::Error>(())
//! ```

#![warn(missing_docs)]

mod binding;
mod build_script;
#[doc(hidden)]
pub mod cli;
mod compiled;
mod composites;
mod document;
mod error;
#[doc(hidden)]
#[allow(missing_docs)]
pub mod hosting;
mod model;
mod object;
mod options;
#[doc(hidden)]
#[allow(missing_docs)]
pub mod pipeline;
mod samples;
mod session;
mod shapes;
mod shelf;
mod sources;
mod stack;

pub use build_script::Build;
pub use compiled::{Compiled, Instance};
pub use error::{Error, Result};
pub use hlo::ops::Setting;
pub use hlo::{ElementType, Error as TensorError, Type};
pub use machine::Cpu;
pub use model::Model;
pub use model::ports::{Port, Size};
pub use model::state::State;
pub use object::Object;
pub use options::{Options, Selection, Stage};
pub use runtime::object::Description;
pub use runtime::{CallResult, Element, Library, Scratch, Tensor, View, ViewMut, files};
pub use session::{Caller, Session, Variables};
pub use shapes::ShapeCache;

#[doc(hidden)]
pub use shelf::Shelf;
