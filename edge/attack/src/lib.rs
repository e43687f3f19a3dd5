//! Rates a request for five kinds of attack, with a TensorFlow Lite model.
//!
//! This crate is internal: applications get the result in the scorer's verdict. Of Whorl's crates it may depend on
//! `whorl-schemas` and `whorl-flatbuffer`. Its only I/O is to load LiteRT for a model that needs it.
//!
//! ```
//! use whorl_attack::{Inspector, Model};
//!
//! let mut request = whorl_schemas::Request::default();
//! request.query = Some("id=1%27+or+1=1--");
//! assert_eq!(Inspector::default().inspect(&Model::built_in(), &request).class(), "attack");
//! ```

#![forbid(unsafe_code)]
#![warn(missing_docs)]

mod attack;
mod base64_text;
mod cache;
mod class;
mod compression;
mod error;
mod escapes;
mod features;
mod field;
mod grams;
mod inspector;
mod json;
#[cfg(feature = "litert")]
mod litert;
mod model;
mod multipart;
mod network;
mod normalise;
mod quantised;
mod shape;
mod tflite;
mod values;
mod vocabulary;
mod words;

pub use attack::Attack;
pub use class::AttackClass;
pub use error::Error;
pub use features::Features;
pub use field::{Context, Place};
pub use inspector::Inspector;
pub use model::Model;
pub use shape::Shape;

/// How much of a body, or of any other one value, is inspected. More sets [`Attack::truncated`].
pub const MAX_BODY_BYTES: usize = 128 * 1024;
