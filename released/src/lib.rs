//! A program that was written against every release. Each line of the modules below uses one public item as it was
//! released, so this crate stops compiling if an item goes away or changes.
//!
//! `scripts/record-release` adds the lines. Never remove or change one: mend the crate that broke it.

#![allow(warnings, clippy::all, reason = "the lines are generated, and only compiled")]

#[rustfmt::skip]
mod catboost;
#[rustfmt::skip]
mod fingerprint;
#[rustfmt::skip]
mod rules;
#[rustfmt::skip]
mod schemas;
#[rustfmt::skip]
mod scorer;
#[rustfmt::skip]
mod snapshot;
