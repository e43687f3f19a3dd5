//! CatBoost inference on one row, with no allocation, from a standard `.cbm` file. It does no I/O, and depends on no
//! other Whorl crate than `whorl-flatbuffer`.
//!
//! A model has symmetric trees and one output, over float and categorical features (one-hot and CTR). Any other is an
//! [`Error`].
//!
//! ```no_run
//! use whorl_catboost::{Category, Model};
//!
//! let model = Model::from_bytes(&std::fs::read("model.cbm")?)?;
//! let log_odds = model.predict(&[0.25, f32::NAN], &[Category::of("GET")]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod category;
mod counts;
mod ctr;
mod error;
mod features;
mod flatbuffer;
mod model;
mod schema;
mod splits;
mod trees;

pub use category::Category;
pub use error::Error;
pub use model::Model;
