//! What Whorl's services have in common: metrics, health routes, access, the API's errors and the way to Kafka.
//! Internal: not a stable API. Depends on `whorl-schemas` alone.

#![forbid(unsafe_code)]

pub mod access;
pub mod api;
pub mod clock;
pub mod health;
pub mod kafka;
pub mod metrics;
pub mod roles;
pub mod roster;
pub mod sign_on;
pub mod signing;
