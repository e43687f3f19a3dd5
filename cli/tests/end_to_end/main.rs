//! The `whorl` binary, with real Kafka and ClickHouse. One test program, since each one takes long to link.

mod analyze;
mod captures;
mod clients;
mod dashboard;
mod edge;
mod exact;
mod follow;
mod handshakes;
mod harness;
mod logs;
mod queries;
mod recipes;
mod score;
mod services;
mod snapshots;
mod up;
