//! What Whorl's benchmarks and its tests of cost share. Internal.

#![forbid(unsafe_code)]

mod usage;

use std::process::Command;
use std::time::Duration;

use anyhow::Result;
use whorl_schemas::{Event, Protocol, Timestamp};
use whorl_traffic::Drawn;

pub use crate::usage::Usage;

pub const PATIENCE: Duration = Duration::from_secs(600);

/// The `whorl` that was built with this program.
pub fn whorl(args: &[&str]) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?.with_file_name("../whorl"));
    command.env_clear().args(args);
    Ok(command)
}

/// What intake would make of the request.
pub fn event_of(drawn: Drawn<'_>) -> Event<'_> {
    let mut event = Event::new(drawn.ja4.parse().expect("the workload's fingerprints are valid"));
    event.ts = Some(Timestamp::from_unix(drawn.ts as u64));
    event.ip = Some(drawn.ip);
    event.ua = Some(drawn.ua.into());
    event.path = Some(drawn.path.into());
    event.method = Some(drawn.method.into());
    event.protocol = Some(Protocol::from_name(drawn.protocol));
    event.status = Some(drawn.status);
    event.cacheable = Some(drawn.cacheable);
    event.heuristic = Some(drawn.heuristic);
    event
}

/// A client that goes straight to loopback.
pub fn agent() -> ureq::Agent {
    ureq::Agent::config_builder().proxy(None).build().into()
}

/// Posts JSON lines as they are, with a key as a shipper would, and returns once they are acknowledged.
pub fn post(agent: &ureq::Agent, url: &str, lines: &[u8]) -> Result<()> {
    let key = whorl_client::new_batch_key();
    let started = std::time::Instant::now();
    loop {
        match agent.post(url).header("idempotency-key", &key).send(lines) {
            Ok(mut reply) => return Ok(reply.body_mut().read_to_vec().map(drop)?),
            Err(ureq::Error::StatusCode(503) | ureq::Error::Io(_)) if started.elapsed() < PATIENCE => {
                std::thread::sleep(Duration::from_millis(200));
            }
            Err(error) => return Err(error.into()),
        }
    }
}

/// One value from a service's `/metrics`, by its name and labels.
pub fn metric(address: &str, name: &str) -> Option<f64> {
    let text = agent().get(format!("http://{address}/metrics")).call().ok()?.body_mut().read_to_string().ok()?;
    text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
}
