//! The life of a service: start its parts, wait for a signal or a failure, and stop within a deadline.

use std::net::TcpListener;
use std::os::unix::net::UnixListener;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::Router;
use axum::serve::ListenerExt;
use tokio::runtime::Runtime;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use whorl_service::access::{Access, Right};
use whorl_service::health::Health;

use crate::access::{AccessFlags, tokens};

/// Within the 10 s that Docker allows. What was acknowledged is on disk or in Kafka, so missing it loses nothing.
const STOP_DEADLINE: Duration = Duration::from_secs(8);

pub(crate) struct Service {
    runtime: Option<Runtime>,
    /// A stop waits for these. If one ends before it, the service does.
    parts: JoinSet<Result<()>>,
    /// Those that face a site's visitors. They end first, while the others can still take their last events.
    front: JoinSet<Result<()>>,
    pub(crate) draining: CancellationToken,
    pub(crate) stop: CancellationToken,
    pub(crate) health: Health,
}

impl Service {
    pub(crate) fn new() -> Result<Self> {
        let runtime = Runtime::new()?;
        let draining = CancellationToken::new();
        let (mut terminate, mut interrupt) = {
            let _context = runtime.enter();
            (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?)
        };
        // Caught, it makes a write past `ulimit -f` an error like a full disk's, and not the process's end.
        runtime.block_on(async { signal(SignalKind::from_raw(libc::SIGXFSZ)).map(drop) })?;
        let on_signal = draining.clone();
        runtime.spawn(async move {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            on_signal.cancel();
        });
        Ok(Self {
            runtime: Some(runtime),
            parts: Default::default(),
            front: Default::default(),
            draining,
            stop: Default::default(),
            health: Health::default(),
        })
    }

    pub(crate) fn handle(&self) -> tokio::runtime::Handle {
        self.runtime.as_ref().expect("it is only taken when the service ends").handle().clone()
    }

    /// A part that watches `stop` itself, and is given time to finish.
    pub(crate) fn spawn(&mut self, part: impl Future<Output = Result<()>> + Send + 'static) {
        self.parts.spawn_on(part, &self.handle());
    }

    /// A part that watches `draining`, and sets its own deadline.
    pub(crate) fn spawn_front(&mut self, part: impl Future<Output = Result<()>> + Send + 'static) {
        let draining = self.draining.clone().drop_guard();
        self.front.spawn_on(async move { (part.await, drop(draining)).0 }, &self.handle());
    }

    /// [`Self::spawn`] for a part that blocks.
    pub(crate) fn spawn_blocking(&mut self, part: impl FnOnce() -> Result<()> + Send + 'static) {
        self.parts.spawn_blocking_on(part, &self.handle());
    }

    /// A part that is simply dropped at a stop.
    pub(crate) fn spawn_until_stop(&mut self, part: impl Future<Output = Result<()>> + Send + 'static) {
        let stop = self.stop.clone();
        self.spawn(async move { stop.run_until_cancelled(part).await.unwrap_or(Ok(())) });
    }

    /// A part that never ends by itself.
    pub(crate) fn spawn_forever(&mut self, part: impl Future<Output = ()> + Send + 'static) {
        self.spawn_until_stop(async {
            part.await;
            Ok(())
        });
    }

    /// A part that blocks, and is simply left behind at a stop.
    pub(crate) fn spawn_thread(&mut self, part: impl FnOnce() -> Result<()> + Send + 'static) {
        let (sender, outcome) = tokio::sync::oneshot::channel();
        thread::spawn(move || sender.send(part()));
        self.spawn_until_stop(async { outcome.await? });
    }

    /// Answers `routes`, and those that every service has.
    pub(crate) fn listen(&mut self, listener: TcpListener, routes: Router, access: Access) -> Result<()> {
        let address = listener.local_addr()?;
        self.listen_bare(listener, access.guard(routes.merge(self.health.routes())))?;
        tracing::info!("listening on http://{address}");
        Ok(())
    }

    /// For a service whose `routes`, if it has any, only tell how it is doing.
    pub(crate) fn listen_for_checks(
        &mut self,
        listener: TcpListener,
        routes: Router,
        flags: &AccessFlags,
    ) -> Result<()> {
        let access = flags.access(listener.local_addr()?, &tokens()?, &[Right::Read])?;
        self.listen(listener, routes, access)
    }

    pub(crate) fn listen_bare(&mut self, listener: TcpListener, routes: Router) -> Result<()> {
        listener.set_nonblocking(true)?;
        let stop = self.stop.clone();
        self.spawn(async move {
            let listener = tokio::net::TcpListener::from_std(listener)?.tap_io(|stream| drop(stream.set_nodelay(true)));
            Ok(axum::serve(listener, routes).with_graceful_shutdown(stop.cancelled_owned()).await?)
        });
        Ok(())
    }

    pub(crate) fn listen_on_socket(&mut self, listener: UnixListener, routes: Router) -> Result<()> {
        listener.set_nonblocking(true)?;
        let routes = routes.merge(self.health.routes());
        let stop = self.stop.clone();
        self.spawn(async move {
            let listener = tokio::net::UnixListener::from_std(listener)?;
            Ok(axum::serve(listener, routes).with_graceful_shutdown(stop.cancelled_owned()).await?)
        });
        Ok(())
    }

    pub(crate) fn run(mut self) -> Result<()> {
        let outcome = self.handle().block_on(async {
            let first = self.draining.run_until_cancelled(self.parts.join_next()).await.flatten();
            self.draining.cancel();
            let mut outcome = first.map_or(Ok(()), |part| part?);
            while let Some(part) = self.front.join_next().await {
                outcome = outcome.and(part.map_err(Into::into).flatten());
            }
            self.stop.cancel();
            let rest = async {
                while let Some(part) = self.parts.join_next().await {
                    if outcome.is_ok() {
                        outcome = part.map_err(Into::into).flatten();
                    }
                }
            };
            if tokio::time::timeout(STOP_DEADLINE, rest).await.is_err() {
                tracing::warn!("stopping without the work that did not end within {STOP_DEADLINE:?}");
            }
            outcome
        });
        outcome.inspect(|()| tracing::info!("stopped"))
    }
}

impl Drop for Service {
    fn drop(&mut self) {
        self.stop.cancel();
        // Dropping a runtime would wait for blocking parts, with no deadline.
        self.runtime.take().into_iter().for_each(Runtime::shutdown_background);
    }
}

pub(crate) fn bind(address: &str) -> Result<TcpListener> {
    TcpListener::bind(address)
        .map_err(|error| anyhow::anyhow!("{error}\n  help: choose another HOST:PORT with --listen"))
        .with_context(|| format!("cannot listen on {address}"))
}

/// With no address, `usual` or else a free port, so that several can run on one machine.
pub(crate) fn bind_or_any(address: Option<&str>, usual: &str) -> Result<TcpListener> {
    address.map_or_else(|| bind(usual).or_else(|_| bind("127.0.0.1:0")), bind)
}

/// Runs `work` until it fails or a signal comes.
pub(crate) fn until_signal(work: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
    let mut service = Service::new()?;
    service.spawn_thread(work);
    service.run()
}
