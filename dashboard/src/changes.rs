//! What changed: new fingerprints, and rises in requests, paths and errors.

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use serde::Serialize;
use tokio::sync::Mutex;
use whorl_aggregator_core::{Rise, Split, Survey, Weighted, gaps};
use whorl_schemas::span::{Minute, Span};
use whorl_schemas::{Event, Ja4, Signals, Timestamp};
use whorl_service::api::{ApiError, Parameters};
use whorl_snapshot::Snapshot;

use crate::Dashboard;
use crate::filter::Filter;
use crate::hour::Hour;

/// How many of the last minutes are compared with those before them.
pub(crate) const DEFAULT_MINUTES: u32 = 15;
const ROWS: usize = 10;

/// The last answer with no filter, with its generation and minutes. Viewers share it.
pub(crate) type Cache = Mutex<Option<((u64, u32), Changes)>>;

#[derive(Clone, Default, Serialize)]
pub(crate) struct Changes {
    /// Both are 0 while there is nothing to compare.
    before_minutes: f64,
    recent_minutes: f64,
    gaps: Vec<Gap>,
    new_total: usize,
    new: Vec<Signals>,
    fingerprints: Vec<FingerprintRise>,
    errors: Vec<FingerprintRise>,
    paths: Vec<PathRise>,
}

/// A time with no data, which the comparison leaves out.
#[derive(Clone, Serialize)]
struct Gap {
    from: Timestamp,
    to: Timestamp,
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
    let filter = Filter::of(&query);
    let mut cache = if filter.is_empty() { Some(dashboard.changes.lock().await) } else { None };
    let newest = dashboard.newest()?;
    let key = (newest.snapshot.generation(), minutes);
    if let Some((_, changes)) = cache.as_ref().and_then(|it| it.as_ref()).filter(|(cached, _)| *cached == key) {
        return Ok(Json(changes.clone()));
    }
    let hour = dashboard.hour().await?;
    let changes =
        dashboard.blocking(move |dashboard| find(dashboard, &newest.snapshot, &hour, &filter, minutes)).await??;
    if let Some(cache) = &mut cache {
        **cache = Some((key, changes.clone()));
    }
    Ok(Json(changes))
}

fn find(
    dashboard: &Dashboard,
    snapshot: &Snapshot,
    hour: &Hour,
    filter: &Filter,
    minutes: u32,
) -> Result<Changes, ApiError> {
    let gap = |span: Span| Gap { from: span.oldest.start(), to: Minute(span.newest.0 + 1).start() };
    let gaps = gaps(&hour.loads).into_iter().map(gap).collect();
    let split = Split::new(&dashboard.window.read(), dashboard.clock.now(), minutes);
    let Some(split) = split else { return Ok(Changes { gaps, ..Changes::default() }) };
    let Survey { new_total, new, rises, .. } = dashboard.window.survey(split, filter.fingerprints(hour).as_ref())?;
    let samples: Vec<&Weighted> = filter.samples(hour).into_iter().map(|it| &it.sample).collect();

    let mut paths = split.rises(samples.iter().copied(), |event| event.path.as_deref());
    paths.truncate(ROWS);
    let is_involved = |event: &Event<'_>| {
        rises.iter().flatten().any(|(ja4, _)| *ja4 == event.ja4)
            || paths.iter().any(|it| Some(it.0) == event.path.as_deref())
    };
    let involved: Vec<&Weighted> = samples.into_iter().filter(|(event, _)| is_involved(event)).collect();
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
    Ok(Changes {
        before_minutes: split.minutes[0],
        recent_minutes: split.minutes[1],
        gaps,
        new_total,
        new: new.iter().filter_map(|(ja4, _)| snapshot.get(ja4)).collect(),
        fingerprints: rises[0].iter().filter_map(|rise| explain(rise, false)).collect(),
        errors: rises[1].iter().filter_map(|rise| explain(rise, true)).collect(),
        paths: paths.iter().map(of_path).collect(),
    })
}

fn main_part<K>(whole: &Rise, parts: Vec<(K, Rise)>) -> Option<K> {
    parts.into_iter().next().filter(|(_, part)| part.extra() > whole.extra() / 2.0).map(|(key, _)| key)
}
