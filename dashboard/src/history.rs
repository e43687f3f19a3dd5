//! Ranges longer than the window. Totals come from the hub's own file, and all else needs ClickHouse.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use whorl_aggregator::history::{ClickHouse, Error};
use whorl_schemas::Timestamp;
use whorl_schemas::span::{Minute, Span};
use whorl_service::api::{ApiError, Parameters};

use crate::totals::Totals;
use crate::totals_file::TotalsFile;

const CHECK_INTERVAL: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_secs(20);

/// How far back a view looks, and the minutes in one point of its chart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Range {
    pub(crate) name: &'static str,
    pub(crate) minutes: u32,
    pub(crate) step: u32,
}

/// Averages per minute, over one step.
#[derive(serde::Serialize)]
pub(crate) struct Point {
    pub(crate) time: Timestamp,
    pub(crate) totals: Totals,
}

impl Range {
    pub(crate) const HOUR: Self = Self { name: "1h", minutes: Span::MINUTES, step: 1 };
    pub(crate) const WEEK: Self = Self { name: "7d", minutes: 10_080, step: 120 };
    const ALL: [Self; 5] = [
        Self::HOUR,
        Self { name: "6h", minutes: 360, step: 5 },
        Self { name: "24h", minutes: 1440, step: 15 },
        Self::WEEK,
        Self { name: "30d", minutes: 43_200, step: 360 },
    ];

    pub(crate) fn of(query: &Parameters) -> Result<Self, ApiError> {
        let named = |name| Self::ALL.into_iter().find(|range| range.name == name);
        query
            .text("range")
            .map_or(Some(Self::HOUR), named)
            .ok_or(ApiError::parameter("range", "expected 1h, 6h, 24h, 7d or 30d"))
    }

    /// It starts with a whole step.
    fn span(self, newest: Minute) -> Span {
        let oldest = Span::ending(newest, self.minutes).oldest;
        Span { oldest: Minute(oldest.0.next_multiple_of(self.step)), newest }
    }

    fn before(self, window: Span) -> Span {
        Span { newest: Minute(window.oldest.0.saturating_sub(1)), ..self.span(window.newest) }
    }

    /// The sum of the rows in the range, and a point for each step. The last one is still filling.
    pub(crate) fn points(self, newest: Minute, rows: impl Iterator<Item = (Minute, Totals)>) -> (Totals, Vec<Point>) {
        let span = self.span(newest);
        let mut whole = Totals::default();
        let mut sums = vec![Totals::default(); ((span.newest.0 - span.oldest.0) / self.step + 1) as usize];
        for (minute, totals) in rows.filter(|(minute, _)| span.contains(*minute)) {
            sums[((minute.0 - span.oldest.0) / self.step) as usize] += totals;
            whole += totals;
        }
        let point = |(start, sum): (u32, Totals)| Point {
            time: Minute(start).start(),
            totals: sum.per(self.step.min(span.newest.0 + 1 - start).into()),
        };
        (whole, (span.oldest.0..).step_by(self.step as usize).zip(sums).map(point).collect())
    }
}

/// What lies before the window, and how much of the range there is to show with it.
pub(crate) struct Older<T> {
    pub(crate) rows: Vec<T>,
    pub(crate) range: Range,
    /// Why the range is shorter than the one asked for.
    pub(crate) notice: Option<String>,
}

impl<T> Older<T> {
    /// If there are no `rows` to be had, the last hour is what is left.
    fn new(range: Range, rows: Result<Vec<T>, String>) -> Self {
        match rows {
            Ok(rows) => Self { rows, range, notice: None },
            Err(why) => Self {
                rows: Vec::new(),
                range: Range::HOUR,
                notice: (range != Range::HOUR).then(|| format!("Only the last hour is shown: {why}")),
            },
        }
    }

    pub(crate) fn of_filter(range: Range) -> Self {
        Self::new(range, Err("a filter reaches back no further.".into()))
    }
}

pub(crate) struct History {
    pub(crate) totals: TotalsFile,
    clickhouse: Option<ClickHouse>,
    trouble: watch::Sender<Option<String>>,
}

impl History {
    pub(crate) fn new(clickhouse: Option<ClickHouse>, totals: PathBuf) -> Self {
        Self { totals: TotalsFile::new(totals), clickhouse, trouble: watch::Sender::new(None) }
    }

    pub(crate) fn has_clickhouse(&self) -> bool {
        self.clickhouse.is_some()
    }

    /// ClickHouse's.
    pub(crate) fn trouble(&self) -> Option<String> {
        self.trouble.borrow().clone()
    }

    pub(crate) async fn watch(self: Arc<Self>) {
        loop {
            if let Some(clickhouse) = &self.clickhouse {
                self.trouble.send_replace(within(CHECK_INTERVAL, clickhouse.check()).await.err());
            }
            tokio::time::sleep(CHECK_INTERVAL).await;
        }
    }

    /// The hub's own totals of the part of `range` that is before the `window`. It blocks.
    pub(crate) fn older_totals(&self, range: Range, window: Span) -> Older<(Minute, Totals)> {
        let rows =
            if range == Range::HOUR { Ok(Vec::new()) } else { self.totals.read(range.before(window), range.step) };
        Older::new(range, rows)
    }

    /// Runs `query` over the part of `range` that is before the `window`.
    pub(crate) async fn older<T, F: Future<Output = Result<Vec<T>, Error>>>(
        &self,
        range: Range,
        window: Span,
        query: impl FnOnce(ClickHouse, Span) -> F,
    ) -> Older<T> {
        let rows = match (&self.clickhouse, self.trouble()) {
            _ if range == Range::HOUR => Ok(Vec::new()),
            (None, _) => Err("with no --clickhouse, a hub keeps only the whole site's totals for longer.".into()),
            (_, Some(trouble)) => Err(trouble),
            (Some(clickhouse), None) => within(PATIENCE, query(clickhouse.clone(), range.before(window))).await,
        };
        Older::new(range, rows)
    }
}

async fn within<T>(patience: Duration, query: impl Future<Output = Result<T, Error>>) -> Result<T, String> {
    match tokio::time::timeout(patience, query).await {
        Ok(outcome) => outcome.map_err(|error| error.to_string()),
        Err(_) => Err(format!("ClickHouse did not answer within {} s", patience.as_secs())),
    }
}
