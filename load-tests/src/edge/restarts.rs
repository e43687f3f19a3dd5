//! Twenty restarts of `whorl up` as hub and edge, under load.

use std::thread;
use std::time::Duration;

use anyhow::{Result, ensure};
use whorl_client::Hub;
use whorl_load_tests::{PATIENCE, whorl};
use whorl_testbed::{Process, free_port, wait_for};
use whorl_visitors::SteadyLoad;

use super::stage::{Stage, counted_by, wait_for_port};

const RESTARTS: usize = 20;
const PAUSE: Duration = Duration::from_secs(1);

pub(super) fn run(stage: &Stage) -> Result<()> {
    for is_stopped_first in [false, true] {
        let [port, hub_port] = [(); 2].map(|()| free_port());
        let start = || -> Result<Process> {
            let mut up = whorl(&["up", "--upstream", &stage.origin_url, "--data", &stage.path(&port.to_string())])?;
            up.args([format!("--edge-listen=127.0.0.1:{port}"), format!("--listen=127.0.0.1:{hub_port}")]);
            Ok(Process::spawn("up", up))
        };
        let mut running = start()?;
        wait_for_port(port);
        let load = SteadyLoad::start(&format!("https://127.0.0.1:{port}/"));
        for _ in 0..RESTARTS {
            thread::sleep(PAUSE);
            if is_stopped_first {
                running.ask_to_stop();
            }
            let mut old = std::mem::replace(&mut running, start()?);
            ensure!(wait_for("the old process to exit", PATIENCE, || old.exit_status()).success(), "{}", old.log());
        }
        let (answered, failures) = load.finish();
        let order = if is_stopped_first { "SIGTERM, then a start" } else { "a start, with no signal" };
        println!("{RESTARTS} restarts by {order}: {answered} requests answered, {} failed", failures.len());
        ensure!(failures.is_empty(), "{failures:?}");
        let hub = Hub::new(&format!("http://127.0.0.1:{hub_port}"))?;
        wait_for("the hub to count every request", PATIENCE, || (counted_by(&hub) == Some(answered)).then_some(()));
        println!("the hub counted each once");
    }
    Ok(())
}
