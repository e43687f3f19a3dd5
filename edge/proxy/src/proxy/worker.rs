//! The threads that serve connections, one for each core.

use std::num::NonZeroUsize;
use std::rc::Rc;
use std::sync::{Arc, mpsc};
use std::{io, thread};

use tokio::runtime::{Builder, LocalOptions};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::task::spawn_local;
use tokio_util::either::Either;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::Shared;
use super::connection::{self, Accepted};
use super::http3::{self, Attempt};
use super::pool::{OriginConnection, Pool};
use super::relay::Http2Connection;

/// Their threads end when this is dropped, and cut off what they were serving.
pub(super) struct Workers(Vec<Handle>);

/// What one thread's connections share.
pub(super) struct Worker {
    pub(super) shared: Arc<Shared>,
    pub(super) pool: Pool<Box<OriginConnection>>,
    pub(super) http2_pool: Pool<Http2Connection>,
}

struct Handle {
    /// The cap on connections bounds it.
    jobs: UnboundedSender<Job>,
    /// Each of its connections holds a clone.
    load: Arc<()>,
}

struct Job {
    accepted: Either<Accepted, Box<Attempt>>,
    _load: Arc<()>,
    _task: TaskTrackerToken,
}

impl Workers {
    pub(super) fn start(shared: &Arc<Shared>) -> io::Result<Self> {
        let count = thread::available_parallelism().map_or(1, NonZeroUsize::get);
        let max_idle = shared.limits.max_idle_origin_connections.div_ceil(count);
        (0..count).map(|_| Handle::start(Arc::clone(shared), max_idle)).collect::<Result<_, _>>().map(Self)
    }

    /// Gives the connection to the worker that has the fewest. `task` is dropped when it ends.
    pub(super) fn take(&self, accepted: Either<Accepted, Box<Attempt>>, task: TaskTrackerToken) {
        if let Some(worker) = self.0.iter().min_by_key(|worker| Arc::strong_count(&worker.load)) {
            _ = worker.jobs.send(Job { accepted, _load: Arc::clone(&worker.load), _task: task });
        }
    }
}

impl Handle {
    fn start(shared: Arc<Shared>, max_idle: usize) -> io::Result<Self> {
        let (jobs, receiver) = unbounded_channel();
        let (report, started) = mpsc::channel();
        thread::Builder::new().name("edge".into()).spawn(move || {
            match Builder::new_current_thread().enable_all().build_local(LocalOptions::default()) {
                Ok(runtime) => {
                    _ = report.send(Ok(()));
                    let worker = Worker { shared, pool: Pool::new(max_idle), http2_pool: Pool::new(max_idle) };
                    runtime.block_on(serve(worker, receiver));
                }
                Err(error) => drop(report.send(Err(error))),
            }
        })?;
        started.recv().map_err(io::Error::other)??;
        Ok(Self { jobs, load: Arc::default() })
    }
}

async fn serve(worker: Worker, mut jobs: UnboundedReceiver<Job>) {
    let worker = Rc::new(worker);
    let sweeper = Rc::clone(&worker);
    spawn_local(async move { tokio::join!(sweeper.pool.close_unused(), sweeper.http2_pool.close_unused()) });
    while let Some(Job { accepted, _load, _task }) = jobs.recv().await {
        let worker = Rc::clone(&worker);
        spawn_local(async move {
            let _held = (_load, _task);
            match accepted {
                Either::Left(accepted) => connection::serve(worker, accepted).await,
                Either::Right(attempt) => Box::pin(http3::serve(&worker, *attempt)).await,
            }
        });
    }
}
