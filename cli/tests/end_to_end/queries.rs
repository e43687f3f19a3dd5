//! Every query that Whorl ships, against real servers: SQL in the dashboards and the manual, PromQL in the dashboards
//! and the alerts. Grafana itself is not run.

mod grafana;
mod metrics;
mod shop;
mod sql;

use std::fs;

/// A file of the project, by its path from the root.
fn read(path: &str) -> String {
    fs::read_to_string(whorl_testbed::checkout().join(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
}
