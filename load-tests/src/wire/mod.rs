//! What sampling and combining at an edge save, and what they do to the signals and to the bot scores.

mod combining;
mod errors;
mod sampling;
mod traffic;

use std::path::PathBuf;

use anyhow::Result;
use whorl_traffic::Workload;

use self::traffic::Traffic;

pub(crate) fn run(workload: Workload, logs: &[PathBuf]) -> Result<()> {
    if logs.is_empty() {
        measure("the workload", &Traffic::of_workload(workload)?)?;
        measure("the demo", &Traffic::of_demo(workload.seed)?)?;
    }
    logs.iter().try_for_each(|log| measure(&log.display().to_string(), &Traffic::of_log(log)?))
}

fn measure(name: &str, traffic: &Traffic) -> Result<()> {
    println!("\n{name}: {} requests", traffic.requests());
    sampling::run(traffic)?;
    combining::run(traffic)
}

fn percent(part: impl Into<f64>, whole: impl Into<f64>) -> String {
    let share = part.into() / whole.into();
    if share.is_nan() { "-".into() } else { format!("{:.1}%", 100.0 * share) }
}
