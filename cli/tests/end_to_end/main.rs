//! The `whorl` binary, with real Kafka and ClickHouse. One test program, since each one takes long to link.

mod access;
mod alerts;
mod analyze;
mod captures;
mod clients;
mod control;
mod dashboard;
mod edge;
mod exact;
mod faults;
mod follow;
mod handshakes;
mod harness;
mod hostile;
mod logs;
mod queries;
mod recipes;
mod released;
mod report;
mod score;
mod services;
mod snapshots;
mod stored;
mod up;
mod web;
mod without_ja4;
