//! Ranges longer than the window, which need ClickHouse.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use whorl_aggregator::history::{ClickHouse, Error};
use whorl_schemas::span::{Minute, Span};
use whorl_service::api::{ApiError, Parameters};

const CHECK_INTERVAL: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_secs(20);

/// How far back a view looks, and the minutes in one point of its chart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Range {
    pub(crate) name: &'static str,
    pub(crate) minutes: u32,
    pub(crate) step: u32,
}

impl Range {
    pub(crate) const HOUR: Self = Self { name: "1h", minutes: Span::MINUTES, step: 1 };
    const ALL: [Self; 4] = [
        Self::HOUR,
        Self { name: "6h", minutes: 360, step: 5 },
        Self { name: "24h", minutes: 1440, step: 15 },
        Self { name: "7d", minutes: 10_080, step: 120 },
    ];

    pub(crate) fn of(query: &Parameters) -> Result<Self, ApiError> {
        let named = |name| Self::ALL.into_iter().find(|range| range.name == name);
        query
            .text("range")
            .map_or(Some(Self::HOUR), named)
            .ok_or(ApiError::parameter("range", "expected 1h, 6h, 24h or 7d"))
    }

    /// It starts with a whole step.
    pub(crate) fn span(self, newest: Minute) -> Span {
        let oldest = Span::ending(newest, self.minutes).oldest;
        Span { oldest: Minute(oldest.0.next_multiple_of(self.step)), newest }
    }
}

/// What lies before the window, and how much of the range there is to show with it.
pub(crate) struct Older<T> {
    pub(crate) rows: Vec<T>,
    pub(crate) range: Range,
    /// Why the range is shorter than the one asked for.
    pub(crate) notice: Option<String>,
}

pub(crate) struct History {
    clickhouse: Option<ClickHouse>,
    trouble: watch::Sender<Option<String>>,
}

impl History {
    pub(crate) fn new(clickhouse: Option<ClickHouse>) -> Self {
        Self { clickhouse, trouble: watch::Sender::new(None) }
    }

    pub(crate) fn is_kept(&self) -> bool {
        self.clickhouse.is_some()
    }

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

    /// Runs `query` over the part of `range` that is before the `window`. If it cannot, the last hour is what is left.
    pub(crate) async fn older<T, F: Future<Output = Result<Vec<T>, Error>>>(
        &self,
        range: Range,
        window: Span,
        query: impl FnOnce(ClickHouse, Span) -> F,
    ) -> Older<T> {
        let span = Span { newest: Minute(window.oldest.0.saturating_sub(1)), ..range.span(window.newest) };
        let rows = match (&self.clickhouse, self.trouble()) {
            _ if range == Range::HOUR => Ok(Vec::new()),
            (None, _) => Err("this hub was started without --clickhouse".into()),
            (_, Some(trouble)) => Err(trouble),
            (Some(clickhouse), None) => within(PATIENCE, query(clickhouse.clone(), span)).await,
        };
        match rows {
            Ok(rows) => Older { rows, range, notice: None },
            Err(why) => Older {
                rows: Vec::new(),
                range: Range::HOUR,
                notice: Some(format!("Only the last hour is shown: {why}")),
            },
        }
    }
}

async fn within<T>(patience: Duration, query: impl Future<Output = Result<T, Error>>) -> Result<T, String> {
    match tokio::time::timeout(patience, query).await {
        Ok(outcome) => outcome.map_err(|error| error.to_string()),
        Err(_) => Err(format!("ClickHouse did not answer within {} s", patience.as_secs())),
    }
}
