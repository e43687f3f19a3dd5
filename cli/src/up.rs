use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::Result;
use clap::builder::BoolishValueParser;
use whorl_aggregator::journal::Journal;
use whorl_aggregator::ranker::Generations;
use whorl_control::Store;
use whorl_demo::{CHROME_JA4, SCRAPER_JA4};
use whorl_proxy::Upstream;
use whorl_schemas::Timestamp;

use crate::demo;
use crate::edge::ProxyFlags;
use crate::filter::{FilterFlags, Setting};
use crate::flags::SampleFlags;
use crate::hub::{self, DataFolder, HubFlags};
use crate::reading::ReadFlags;
use crate::serve::{self, Service};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// Feed it simulated traffic, with the last hour filled at once
    #[arg(long, env = "WHORL_DEMO", value_parser = BoolishValueParser::new(), conflicts_with = "at")]
    demo: bool,
    /// The folder for the journal and the snapshots [default: whorl-data; with --demo, a temporary one]
    #[arg(long, env = "WHORL_DATA", value_name = "DIR")]
    data: Option<PathBuf>,
    #[command(flatten)]
    hub: HubFlags,
    #[command(flatten)]
    samples: SampleFlags,
    #[command(flatten)]
    read: ReadFlags,
    /// Be an edge too, in front of this origin
    #[arg(long, env = "WHORL_UPSTREAM", value_name = "URL", help_heading = "As an edge", conflicts_with_all = ["at", "snapshot"])]
    upstream: Option<Upstream>,
    /// Where to answer HTTPS
    #[arg(
        long,
        env = "WHORL_EDGE_LISTEN",
        default_value = "127.0.0.1:8443",
        value_name = "ADDR",
        help_heading = "As an edge"
    )]
    edge_listen: String,
    #[command(flatten, next_help_heading = "As an edge")]
    filter: FilterFlags,
    #[command(flatten, next_help_heading = "As an edge")]
    proxy: ProxyFlags,
}

pub(crate) fn run(mut args: Args) -> Result<()> {
    let listener = serve::bind(&args.hub.listen)?;
    // Simulated traffic must not end up among the real by default.
    let data = DataFolder::open(args.data.as_deref().or((!args.demo).then_some(Path::new("whorl-data"))))?;
    let journal = Journal::open(&data.path, args.hub.key.hash_key.as_deref(), args.samples.anonymize_ips)?;

    let mut service = Service::new()?;
    // Until the edge listens too.
    service.health.set_unready("up", "starting");
    let of_origin = args.upstream.as_ref().map(|upstream| format!("{upstream}/robots.txt"));
    args.hub.control.robots_txt = args.hub.control.robots_txt.or(of_origin);
    // With no edge of its own, the flag can only be meant for those that report to it.
    args.hub.control.protect = args.filter.protect.protect.filter(|_| args.upstream.is_none());
    let sink = Arc::new(journal.sink());
    let store = Store::Folder(data.path.join("rules"));
    let hub::Started { ranker, url, client } =
        hub::start(&mut service, &args.hub, &args.read, &data, listener, sink, store)?;
    let generations = ranker.generations();
    let health = service.health.clone();
    let stop = service.stop.clone();
    service.spawn_blocking(move || Ok(journal.run(ranker, health, &stop)?));
    if let Some(upstream) = args.upstream {
        let listener = serve::bind(&args.edge_listen)?;
        let port = listener.local_addr()?.port().to_string();
        let started = args.filter.start(
            &mut service,
            &Setting { port: &port, data: Some(&data.path), hub: Some(&client), is_sidecar: false },
        )?;
        args.proxy.start(&mut service, listener, upstream, started, || Ok(data.path.clone()))?;
    } else if args.filter.scorer.rules.is_some() {
        tracing::warn!("with no --upstream there is no edge for --rules; `whorl rules push` gives a hub its rules");
    }
    service.health.set_ready("up");
    if args.demo {
        let handle = service.handle();
        service.spawn_thread(move || {
            let mut generations = generations;
            handle.block_on(newer_than(&mut generations, Timestamp::default()));
            demo::feed(&client, || {
                handle.block_on(newer_than(&mut generations, Timestamp::now()));
                print_demo_help(&url);
            })
        });
    } else {
        eprintln!("Whorl keeps its data in {}. Open {url}/, and POST events to {url}/v1/events.", data.path.display());
    }
    service.run()
}

async fn newer_than(generations: &mut Generations, time: Timestamp) {
    let _ = generations.wait_for(|newest| newest.as_ref().is_some_and(|it| it.snapshot.window_end() > time)).await;
}

fn print_demo_help(url: &str) {
    eprintln!(
        "
Whorl is running on SIMULATED traffic: a small shop with a swarm, a scraper and a credential stuffer.

  Open {url}/

  The raid by the swarm, which the dashboard's button stops:
    curl {url}/v1/protection
  The busiest fingerprints:
    curl '{url}/v1/signals?limit=5'
  The scraper, which claims to be Chrome but never speaks HTTP/2:
    curl {url}/v1/signals/{SCRAPER_JA4}
  Chrome, behind whose fingerprint the credential stuffer hides:
    curl {url}/v1/signals/{CHROME_JA4}
  Report a request of your own:
    curl {url}/v1/events -d '{{\"ja4\":\"t13d0101h2_0123456789ab_0123456789ab\",\"path\":\"/hello\"}}'

Ctrl-C stops it.
"
    );
}
