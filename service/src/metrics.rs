//! The process's metrics. Each is registered when first used, so a service shows only its own.

use std::sync::{LazyLock, Mutex, PoisonError};
use std::time::{Duration, Instant};

use hdrhistogram::Histogram;
use prometheus::core::{Collector, Desc};
use prometheus::proto::{Metric, MetricFamily, MetricType, Quantile, Summary};
use prometheus::{Gauge, IntCounter, IntCounterVec, IntGauge, Opts};
use whorl_schemas::wire::{Reason, SkipCounts};

static ACCEPTED: LazyLock<IntCounter> =
    LazyLock::new(|| counter("whorl_events_accepted_total", "Events that this process accepted."));

static SKIPPED: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let options = Opts::new("whorl_events_skipped_total", "Records that this process skipped, by reason.");
    let skipped = register(IntCounterVec::new(options, &["reason"]));
    // A series that starts at zero lets `increase()` see the first skip.
    Reason::ALL.iter().for_each(|reason| skipped.with_label_values(&[reason.name()]).reset());
    skipped
});

pub static CONSUMER_LAG: LazyLock<IntGauge> =
    LazyLock::new(|| gauge("whorl_consumer_lag", "Messages that wait to be read by this process."));

/// Counts what became of some records.
pub fn count_events(accepted: u64, skipped: &SkipCounts) {
    ACCEPTED.inc_by(accepted);
    let by_reason = &*SKIPPED;
    skipped.iter().for_each(|(reason, count)| by_reason.with_label_values(&[reason.name()]).inc_by(count));
}

pub fn counter(name: &str, help: &str) -> IntCounter {
    register(IntCounter::new(name, help))
}

pub fn gauge(name: &str, help: &str) -> IntGauge {
    register(IntGauge::new(name, help))
}

/// A gauge whose value is asked for at each scrape.
pub fn computed_gauge(name: &str, help: &str, value: impl Fn() -> f64 + Send + Sync + 'static) {
    struct Computed<F>(Gauge, F);

    impl<F: Fn() -> f64 + Send + Sync> Collector for Computed<F> {
        fn desc(&self) -> Vec<&Desc> {
            self.0.desc()
        }

        fn collect(&self) -> Vec<MetricFamily> {
            self.0.set(self.1());
            self.0.collect()
        }
    }

    let gauge = Gauge::new(name, help).expect("metric names are constants");
    // It fails only when one process runs a service twice, and then the first one's value is shown.
    let _ = prometheus::register(Box::new(Computed(gauge, value)));
}

/// Counters by one label, whose values are asked for at each scrape.
pub fn computed_counters(
    name: &str,
    help: &str,
    label: &str,
    values: impl Fn() -> Vec<(String, u64)> + Send + Sync + 'static,
) {
    struct Computed<F>(Desc, F);

    impl<F: Fn() -> Vec<(String, u64)> + Send + Sync> Collector for Computed<F> {
        fn desc(&self) -> Vec<&Desc> {
            vec![&self.0]
        }

        fn collect(&self) -> Vec<MetricFamily> {
            let options = Opts::new(&self.0.fq_name, &self.0.help);
            let counters =
                IntCounterVec::new(options, &[&self.0.variable_labels[0]]).expect("its description is valid");
            self.1().iter().for_each(|(label, value)| counters.with_label_values(&[label]).inc_by(*value));
            counters.collect()
        }
    }

    let description = Desc::new(name.into(), help.into(), vec![label.into()], Default::default());
    let _ = prometheus::register(Box::new(Computed(description.expect("metric names are constants"), values)));
}

fn register<M: Collector + Clone + 'static>(metric: prometheus::Result<M>) -> M {
    let metric = metric.expect("metric names are constants");
    prometheus::register(Box::new(metric.clone())).expect("each metric is made once");
    metric
}

/// All metrics in Prometheus's text format.
pub fn render() -> String {
    prometheus::TextEncoder::new().encode_to_string(&prometheus::gather()).unwrap_or_default()
}

/// A summary of durations. Its quantiles cover the last one to two minutes, so that an incident shows in them.
#[derive(Clone)]
pub struct Latency {
    description: Desc,
    state: std::sync::Arc<Mutex<Recorded>>,
}

struct Recorded {
    /// This period's microseconds, and those of the period before.
    periods: [Histogram<u64>; 2],
    period_start: Instant,
    count: u64,
    sum: Duration,
}

impl Latency {
    const PERIOD: Duration = Duration::from_secs(60);
    const MAX_MICROS: u64 = 3_600_000_000;

    pub fn new(name: &str, help: &str) -> Self {
        let histogram = || Histogram::new_with_max(Self::MAX_MICROS, 2).expect("the bounds are constants");
        let recorded = Recorded {
            periods: [histogram(), histogram()],
            period_start: Instant::now(),
            count: 0,
            sum: Duration::ZERO,
        };
        let description = Desc::new(name.into(), help.into(), Vec::new(), Default::default());
        register(description.map(|description| Self { description, state: Mutex::new(recorded).into() }))
    }

    pub fn record(&self, elapsed: Duration) {
        let mut state = self.current();
        state.periods[0].saturating_record(elapsed.as_micros().try_into().unwrap_or(u64::MAX));
        state.count += 1;
        state.sum += elapsed;
    }

    fn current(&self) -> std::sync::MutexGuard<'_, Recorded> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        let periods_passed = state.period_start.elapsed().as_secs() / Self::PERIOD.as_secs();
        for _ in 0..periods_passed.min(2) {
            state.periods.swap(0, 1);
            state.periods[0].reset();
            state.period_start = Instant::now();
        }
        state
    }
}

impl Collector for Latency {
    fn desc(&self) -> Vec<&Desc> {
        vec![&self.description]
    }

    fn collect(&self) -> Vec<MetricFamily> {
        let state = self.current();
        let recent = state.periods[0].clone() + &state.periods[1];
        let mut summary = Summary::default();
        summary.set_sample_count(state.count);
        summary.set_sample_sum(state.sum.as_secs_f64());
        let quantiles = [0.5, 0.9, 0.99, 0.999].into_iter().filter(|_| !recent.is_empty()).map(|share| {
            let mut quantile = Quantile::default();
            quantile.set_quantile(share);
            quantile.set_value(recent.value_at_quantile(share) as f64 / 1e6);
            quantile
        });
        summary.set_quantile(quantiles.collect());
        let mut metric = Metric::default();
        metric.set_summary(summary);
        let mut family = MetricFamily::default();
        family.set_name(self.description.fq_name.clone());
        family.set_help(self.description.help.clone());
        family.set_field_type(MetricType::SUMMARY);
        family.set_metric(vec![metric]);
        vec![family]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_latency_is_shown_as_quantiles_in_seconds() {
        let latency = Latency::new("test_seconds", "A test.");
        (1..=100).for_each(|micros| latency.record(Duration::from_micros(micros)));
        let text = render();
        assert!(text.contains("test_seconds{quantile=\"0.5\"} 0.00005\n"), "{text}");
        assert!(text.contains("test_seconds{quantile=\"0.99\"} 0.000099\n"), "{text}");
        assert!(text.contains("test_seconds_count 100\n"), "{text}");
    }
}
