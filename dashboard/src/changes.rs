//! What changed: new fingerprints, and rises in requests, paths and errors.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use tokio::sync::Mutex;
use whorl_aggregator_core::Weighted;
use whorl_schemas::{Event, Ja4, Signals};
use whorl_service::api::{ApiError, Parameters};
use whorl_snapshot::Snapshot;

use crate::Dashboard;
use whorl_aggregator_core::{Rise, Split};

/// How many of the last minutes are compared with those before them.
pub(crate) const DEFAULT_MINUTES: u32 = 15;
const ROWS: usize = 10;

/// The last answer, with its generation and minutes. Working one out holds up the ranker, so viewers share it.
pub(crate) type Cache = Mutex<Option<((u64, u32), Changes)>>;

#[derive(Clone, Default, Serialize)]
pub(crate) struct Changes {
    /// Both are 0 while there is nothing to compare.
    before_minutes: f64,
    recent_minutes: f64,
    new_total: usize,
    new: Vec<Signals>,
    fingerprints: Vec<FingerprintRise>,
    errors: Vec<FingerprintRise>,
    paths: Vec<PathRise>,
}

#[derive(Clone, Serialize)]
struct FingerprintRise {
    signals: Signals,
    rise: Rise,
    /// The path that most of the rise went to, if one did.
    path: Option<String>,
}

#[derive(Clone, Serialize)]
struct PathRise {
    path: String,
    rise: Rise,
    /// The fingerprint that most of the rise came from, if one did.
    ja4: Option<Ja4>,
}

pub(crate) async fn changes(
    State(dashboard): State<Arc<Dashboard>>,
    query: Parameters,
) -> Result<Json<Changes>, ApiError> {
    let minutes = query.number("minutes", DEFAULT_MINUTES, 2..=30)?;
    let mut cache = dashboard.changes.lock().await;
    let newest = dashboard.newest()?;
    let key = (newest.snapshot.generation(), minutes);
    if let Some((_, changes)) = cache.as_ref().filter(|(cached, _)| *cached == key) {
        return Ok(Json(changes.clone()));
    }
    let changes = dashboard.blocking(move |dashboard| find(dashboard, &newest.snapshot, minutes)).await?;
    *cache = Some((key, changes.clone()));
    Ok(Json(changes))
}

fn find(dashboard: &Dashboard, snapshot: &Snapshot, minutes: u32) -> Changes {
    let window = dashboard.window.read();
    let Some(split) = Split::new(&window, dashboard.clock.now(), minutes) else { return Changes::default() };
    let mut new = BinaryHeap::new();
    let mut new_total = 0;
    let mut rises = [Vec::new(), Vec::new()];
    for (ja4, loads) in window.split_loads(split.at) {
        if loads[0].reqs == 0 {
            new_total += 1;
            let entry = (Reverse(loads[1].reqs), ja4);
            if new.len() < ROWS {
                new.push(entry);
            } else if let Some(mut least) = new.peek_mut().filter(|least| entry < **least) {
                *least = entry;
            }
        }
        // Most fingerprints are too rare to rise.
        if loads[1].reqs > 10 {
            rises[0].extend(split.rise(loads.map(|load| load.reqs.into())).map(|rise| (ja4, rise)));
            rises[1].extend(split.rise(loads.map(|load| load.errors.into())).map(|rise| (ja4, rise)));
        }
    }
    let samples = window.samples_where(|_| true);
    drop(window);

    rises.iter_mut().for_each(|rises| {
        rises.sort_unstable_by(|a, b| b.1.extra().total_cmp(&a.1.extra()).then(a.0.cmp(&b.0)));
        rises.truncate(ROWS);
    });
    let mut paths = split.rises(&samples, |event| event.path.as_deref());
    paths.truncate(ROWS);
    let is_involved = |event: &Event<'_>| {
        rises.iter().flatten().any(|(ja4, _)| *ja4 == event.ja4)
            || paths.iter().any(|it| Some(it.0) == event.path.as_deref())
    };
    let involved: Vec<&Weighted> = samples.iter().filter(|(event, _)| is_involved(event)).collect();
    let involved = || involved.iter().copied();

    let explain = |(ja4, rise): &(Ja4, Rise), only_errors: bool| {
        let is_part = |event: &Event<'_>| event.ja4 == *ja4 && (!only_errors || event.status >= Some(400));
        let path = main_part(rise, split.rises(involved(), |event| is_part(event).then_some(event.path.as_deref()?)));
        Some(FingerprintRise { signals: snapshot.get(ja4)?, rise: *rise, path: path.map(Into::into) })
    };
    let of_path = |(path, rise): &(&str, Rise)| {
        let parts = split.rises(involved(), |event| (event.path.as_deref() == Some(path)).then_some(event.ja4));
        PathRise { path: (*path).into(), rise: *rise, ja4: main_part(rise, parts) }
    };
    Changes {
        before_minutes: split.minutes[0],
        recent_minutes: split.minutes[1],
        new_total,
        new: new.into_sorted_vec().iter().filter_map(|(_, ja4)| snapshot.get(ja4)).collect(),
        fingerprints: rises[0].iter().filter_map(|rise| explain(rise, false)).collect(),
        errors: rises[1].iter().filter_map(|rise| explain(rise, true)).collect(),
        paths: paths.iter().map(of_path).collect(),
    }
}

fn main_part<K>(whole: &Rise, parts: Vec<(K, Rise)>) -> Option<K> {
    parts.into_iter().next().filter(|(_, part)| part.extra() > whole.extra() / 2.0).map(|(key, _)| key)
}
