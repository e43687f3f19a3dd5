use std::fs::{self, Permissions};
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;

use anyhow::{Context, Result, ensure};
use whorl_proxy::sidecar_routes;

use crate::filter::{FilterFlags, LinkFlags, Started};
use crate::protect;
use crate::serve::{self, Service};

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
    let socket = args.listen.strip_prefix("unix:").or(args.listen.contains('/').then_some(&args.listen));
    let started = if let Some(path) = socket.map(Path::new) {
        let listener = bind_socket(path).with_context(|| format!("cannot listen on {}", path.display()))?;
        let name = path.file_stem().unwrap_or_default().display().to_string();
        let started = args.link.start(&mut service, &args.filter, &name, true)?;
        service.listen_on_socket(listener, routes(&started))?;
        tracing::info!("listening on unix:{}", path.display());
        started
    } else {
        let listener = serve::bind(&args.listen)?;
        let address = listener.local_addr()?;
        ensure!(
            address.ip().is_loopback(),
            "whoever reaches a sidecar can claim any address and JA4\n  help: listen on 127.0.0.1 or on unix:PATH"
        );
        let started = args.link.start(&mut service, &args.filter, &address.port().to_string(), true)?;
        service.listen_bare(listener, routes(&started).merge(service.health.routes()))?;
        tracing::info!("listening on http://{address}");
        started
    };
    let stop = service.stop.clone();
    service.spawn(async move {
        stop.cancelled().await;
        started.send_last_events().await;
        Ok(())
    });
    service.run()
}

fn routes(started: &Started) -> axum::Router {
    sidecar_routes(started.filter.clone()).merge(whorl_control::protection_route(protect::view_of(&started.filter)))
}

/// The proxy runs as another user, so anyone who may enter the socket's folder may connect.
fn bind_socket(path: &Path) -> std::io::Result<UnixListener> {
    if fs::metadata(path).is_ok_and(|it| it.file_type().is_socket()) && UnixStream::connect(path).is_err() {
        fs::remove_file(path)?;
    }
    let listener = UnixListener::bind(path)?;
    fs::set_permissions(path, Permissions::from_mode(0o666))?;
    Ok(listener)
}
