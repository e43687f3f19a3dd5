//! Inspects large requests for attacks on threads of their own, so that they hold up no other request.
//!
//! An inspection can take a third of a microsecond for each byte. These threads have a low priority, and each client
//! has only one request on them at a time.

use std::hash::{BuildHasher, RandomState};
use std::net::IpAddr;
use std::num::NonZeroUsize;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};
use std::{io, thread};

use crossbeam_channel::Sender;
use tokio::sync::{Mutex, OwnedMutexGuard, oneshot};
use whorl_listen::client_of;
use whorl_schemas::{Request, Timestamp};
use whorl_scorer::internal::SitePolicy;
use whorl_scorer::{Attack, MAX_BODY_BYTES, Scorer};

/// Up to this size, a request is always inspected where it is served.
const SMALL_BYTES: usize = 768;
/// Up to this size it is too, unless its client's last one was slow. Most of such a request is cookies, which are cached.
const MEDIUM_BYTES: usize = 4096;
const SLOW: Duration = Duration::from_micros(250);
const SLOW_CLIENT_MILLIS: u64 = 1000;
/// Clients that hash to one lane take turns as if they were one.
const LANES: usize = 1024;
const MIN_THREADS: usize = 4;

pub(crate) struct Inspectors {
    /// The lanes bound it.
    jobs: Sender<Job>,
    lanes: Vec<Lane>,
    hasher: RandomState,
}

#[derive(Default)]
struct Lane {
    turn: Arc<Mutex<()>>,
    slow_until_millis: AtomicU64,
}

struct Job {
    /// Its rules may exempt some values.
    site: Option<Arc<SitePolicy>>,
    parts: Parts,
    reply: oneshot::Sender<Attack>,
    /// A client that hangs up gets no new turn before the work is done.
    _turn: OwnedMutexGuard<()>,
}

/// What an inspection reads.
struct Parts {
    host: Option<String>,
    path: Option<String>,
    query: Option<String>,
    ua: Option<String>,
    headers: Vec<(String, String)>,
    body: Option<Vec<u8>>,
}

impl Inspectors {
    pub(crate) fn start(scorer: &Scorer) -> io::Result<Self> {
        let (jobs, receiver) = crossbeam_channel::unbounded::<Job>();
        for _ in 0..thread::available_parallelism().map_or(1, NonZeroUsize::get).max(MIN_THREADS) {
            let mut scorer = scorer.clone();
            let receiver = receiver.clone();
            thread::Builder::new().name("inspector".into()).spawn(move || {
                lower_priority();
                for job in receiver {
                    scorer.select_site(job.site.as_deref());
                    _ = job.reply.send(job.parts.inspect(&mut scorer));
                }
            })?;
        }
        Ok(Self { jobs, lanes: (0..LANES).map(|_| Lane::default()).collect(), hasher: RandomState::new() })
    }

    /// The result of `inspect`, if that is quick enough for the thread that serves the request.
    pub(crate) fn try_here(&self, request: &Request<'_>, inspect: impl FnOnce() -> Attack) -> Option<Attack> {
        let size = size_of(request);
        if size <= SMALL_BYTES {
            return Some(inspect());
        }
        let slow_until = &self.lane(request.ip).slow_until_millis;
        let now = Timestamp::now().as_millis();
        if size > MEDIUM_BYTES || (1..=SLOW_CLIENT_MILLIS).contains(&slow_until.load(Relaxed).saturating_sub(now)) {
            return None;
        }
        let began = Instant::now();
        let attack = inspect();
        if began.elapsed() > SLOW {
            slow_until.store(now + SLOW_CLIENT_MILLIS, Relaxed);
        }
        Some(attack)
    }

    /// `None` if the thread has died.
    pub(crate) async fn inspect(&self, request: &Request<'_>, site: Option<Arc<SitePolicy>>) -> Option<Attack> {
        let turn = Arc::clone(&self.lane(request.ip).turn).lock_owned().await;
        let (reply, attack) = oneshot::channel();
        self.jobs.send(Job { site, parts: Parts::of(request), reply, _turn: turn }).ok()?;
        attack.await.ok()
    }

    fn lane(&self, ip: Option<IpAddr>) -> &Lane {
        &self.lanes[self.hasher.hash_one(ip.map(client_of)) as usize % LANES]
    }
}

impl Parts {
    fn of(request: &Request<'_>) -> Self {
        let headers = request.headers.unwrap_or_default().iter();
        Self {
            host: request.host.map(Into::into),
            path: request.path.map(Into::into),
            query: request.query.map(Into::into),
            ua: request.ua.map(Into::into),
            headers: headers.map(|(name, value)| ((*name).into(), (*value).into())).collect(),
            body: request.body.map(Into::into),
        }
    }

    fn inspect(&self, scorer: &mut Scorer) -> Attack {
        let headers: Vec<_> = self.headers.iter().map(|(name, value)| (&**name, &**value)).collect();
        let mut request = Request::default();
        request.host = self.host.as_deref();
        request.path = self.path.as_deref();
        request.query = self.query.as_deref();
        request.ua = self.ua.as_deref();
        request.headers = Some(&headers);
        request.body = self.body.as_deref();
        scorer.inspect(&request)
    }
}

fn size_of(request: &Request<'_>) -> usize {
    let values = request.headers.unwrap_or_default().iter().map(|(_, value)| *value);
    let texts = values.chain(request.path).chain(request.query);
    // A few compressed bytes can stand for the longest body.
    let is_compressed = || request.header("content-encoding").is_some();
    let of_body = request.body.map_or(0, |body| if is_compressed() { MAX_BODY_BYTES } else { body.len() });
    texts.map(str::len).sum::<usize>() + of_body
}

/// Only on Linux does a thread have a priority of its own.
fn lower_priority() {
    const NICENESS: i32 = 10;
    if cfg!(target_os = "linux") {
        _ = rustix::process::nice(NICENESS);
    }
}
