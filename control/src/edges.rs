//! Which version each edge says that it runs.

use std::collections::BTreeMap;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use serde::Serialize;

const MAX_EDGES: usize = 10_000;
const FORGOTTEN_AFTER: Duration = Duration::from_secs(3600);

#[derive(Clone, Serialize)]
pub struct EdgeReport {
    name: String,
    running: Option<u64>,
    /// Why it refused the newest.
    trouble: Option<String>,
    heard_seconds_ago: u64,
}

#[derive(Default)]
pub(crate) struct Edges(Mutex<BTreeMap<String, (Instant, EdgeReport)>>);

impl Edges {
    pub(crate) fn hear(&self, name: &str, running: Option<u64>, trouble: Option<&str>) {
        let short = |text: &str| text.chars().take(300).collect::<String>();
        let report = EdgeReport { name: short(name), running, trouble: trouble.map(short), heard_seconds_ago: 0 };
        let mut edges = self.lock();
        if edges.len() >= MAX_EDGES {
            edges.retain(|_, (heard, _)| heard.elapsed() < FORGOTTEN_AFTER);
        }
        if edges.len() < MAX_EDGES || edges.contains_key(&report.name) {
            edges.insert(report.name.clone(), (Instant::now(), report));
        }
    }

    pub(crate) fn reports(&self) -> Vec<EdgeReport> {
        let edges = self.lock();
        let recent = edges.values().filter(|(heard, _)| heard.elapsed() < FORGOTTEN_AFTER);
        recent.map(|(heard, it)| EdgeReport { heard_seconds_ago: heard.elapsed().as_secs(), ..it.clone() }).collect()
    }

    fn lock(&self) -> MutexGuard<'_, BTreeMap<String, (Instant, EdgeReport)>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
