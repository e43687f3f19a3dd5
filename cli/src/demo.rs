//! Simulated traffic, sent as any edge would send it.

use std::thread;
use std::time::Duration;

use anyhow::Result;
use whorl_aggregator::core::Activity;
use whorl_client::{Hub, new_batch_key};
use whorl_schemas::Timestamp;
use whorl_schemas::span::Span;
use whorl_traffic::Demo;

use crate::access::TrustFlags;
use crate::serve;

const SEED: u64 = 1;
const SECONDS_PER_BATCH: i64 = 300;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The hub. Its signals will include the simulated traffic for an hour
    #[arg(long, env = "WHORL_TO", hide_env_values = true, value_name = "URL", value_parser = Hub::new)]
    to: Hub,
    #[command(flatten)]
    trust: TrustFlags,
}

pub(crate) fn run(args: &Args) -> Result<()> {
    let hub = args.trust.connect(&args.to)?;
    serve::until_signal(move || feed(&hub, || tracing::info!("filled the last hour of {hub} with SIMULATED traffic")))
}

/// Fills the last hour, calls `filled`, and then keeps up with the clock for ever.
pub(crate) fn feed(hub: &Hub, filled: impl FnOnce()) -> Result<()> {
    let seconds = |time: Timestamp| (time.as_millis() / 1000) as i64;
    let demo = Demo::new(SEED, seconds(Timestamp::now()));
    let mut next = last_simulated(hub)?.map_or(0, |last| seconds(last) + 1);
    let mut send_until_now = || -> Result<()> {
        let now = Timestamp::now();
        // Of the window as it will be in a moment, so that nothing arrives too old.
        next = next.max(seconds(Span::at(Timestamp::from_millis(now.as_millis() + 3000)).oldest.start()));
        while next < seconds(now) {
            let (end, mut lines) = (seconds(now).min(next + SECONDS_PER_BATCH), Vec::new());
            (next..end).flat_map(|second| demo.second(second)).for_each(|request| request.write_line(&mut lines));
            if !lines.is_empty() {
                hub.send(&lines, &new_batch_key(), Duration::MAX)?;
            }
            next = end;
        }
        Ok(())
    };
    send_until_now()?;
    filled();
    loop {
        thread::sleep(Duration::from_secs(1));
        send_until_now()?;
    }
}

/// Where an earlier demo left off, so that a restart does not fill the same hour twice.
fn last_simulated(hub: &Hub) -> Result<Option<Timestamp>> {
    let status = hub.status(Duration::MAX)?;
    let edges = status["edges"].as_object().into_iter().flatten();
    let simulated = edges.filter(|(name, _)| name.starts_with(Activity::SIMULATED));
    Ok(simulated.filter_map(|(_, edge)| edge["newest_event"].as_str()?.parse().ok()).max())
}
