use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use whorl_listen::HttpServer;
use whorl_proxy::sidecar_routes;

use crate::filter::{FilterFlags, LinkFlags, ONLY_OBSERVES};
use crate::listen::Role;
use crate::serve::Service;
use crate::{edge, protect};

const DRAIN_TIMEOUT: Duration = Duration::from_secs(6);

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A loopback address, or unix:PATH
    #[arg(long, env = "WHORL_LISTEN", default_value = "127.0.0.1:8084", value_name = "ADDR")]
    listen: String,
    #[command(flatten)]
    link: LinkFlags,
    #[command(flatten)]
    filter: FilterFlags,
}

pub(crate) fn run(args: Args) -> Result<()> {
    let mut service = Service::new()?;
    let socket = args.listen.strip_prefix("unix:").or(args.listen.contains('/').then_some(&args.listen)).map(Path::new);
    let file_name = socket.map(|path| path.file_stem().unwrap_or_default().display().to_string());
    let data = args.link.folder(file_name.as_deref().unwrap_or(edge::port_in(&args.listen))).ok();
    service.listeners.look_for_predecessor(data.as_deref(), &args.listen);
    let (listener, name, url) = if let Some((path, name)) = socket.zip(file_name) {
        (service.listeners.bind_unix(path)?, name, format!("unix:{}", path.display()))
    } else {
        let listener = service.listeners.bind("--listen", &args.listen, Role::Main)?;
        let address = listener.local_addr()?;
        ensure!(
            address.ip().is_loopback(),
            "whoever reaches a sidecar can claim any address and JA4\n  help: listen on 127.0.0.1 or on unix:PATH"
        );
        (listener, address.port().to_string(), format!("http://{address}"))
    };
    let filter = args.link.start(&mut service, &args.filter, &name, true)?.filter;
    if args.filter.only_observes() && !args.link.has_hub() {
        tracing::info!("{ONLY_OBSERVES}");
    }
    let protection = whorl_control::protection_route(protect::view_of(&filter));
    let routes = sidecar_routes(filter).merge(protection).merge(service.health.routes());
    let caps = service.listeners.caps_for(Role::Main);
    // The proxy that asks decides how long it keeps a connection. Closing one first could cross a question.
    service.spawn_front(DRAIN_TIMEOUT, |stop| HttpServer { routes, caps, idle_timeout: None, stop }.run(listener));
    tracing::info!("listening on {url}");
    service.run()
}
