//! Checks origins, so that requests avoid those that are down and return to those that are back.

mod requests;

use std::fmt::Display;
use std::io;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::time::Duration;

use tokio::sync::Semaphore;
use tokio::time::{Instant, sleep, timeout};

pub(super) use self::requests::ProbeRequest;
use self::requests::{ask_http1, ask_http2, stir};
use super::balancer::Member;
use super::origin::{CONNECT_TIMEOUT, Origin};

/// One that is down is checked at least this often.
const RECOVERY_INTERVAL: Duration = Duration::from_secs(1);
/// One slow or failed answer is no reason to move its requests to the others.
const FAILURES_TO_FALL: u32 = 2;
const CHECKS_AT_ONCE_PER_ORIGIN: usize = 4;

/// They need open files, which visitors need more.
static CHECKS_AT_ONCE: Semaphore = Semaphore::const_new(256);

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Probe {
    /// With none, a check only connects.
    pub(super) request: Option<ProbeRequest>,
    pub(super) interval: Duration,
}

/// Whether something is up, and why not.
#[derive(Default)]
pub(super) struct State {
    is_down: AtomicBool,
    cause: Mutex<String>,
}

/// Whether an origin answers at all. All its sites share this, so that one check or one request finds out for them all.
pub(super) struct Liveness {
    pub(super) state: State,
    /// Checks and requests in a row that got no connection, or no answer in time.
    failures: AtomicU32,
    /// Whether the last of those had a connection. A process that hangs still takes them.
    is_silent: AtomicBool,
    last_recheck: Mutex<Option<Instant>>,
    /// So that an origin that hangs holds up no other's checks.
    checks_at_once: Semaphore,
}

/// What one check found.
enum Finding {
    Sound,
    Unreachable(io::Error),
    Silent,
    Unsound(String),
}

impl State {
    pub(super) fn is_up(&self) -> bool {
        !self.is_down.load(Relaxed)
    }

    pub(super) fn trouble(&self) -> Option<String> {
        (!self.is_up()).then(|| self.cause.lock().unwrap_or_else(PoisonError::into_inner).clone())
    }

    pub(super) fn mark_down(&self, cause: &dyn Display) {
        if self.is_up() {
            *self.cause.lock().unwrap_or_else(PoisonError::into_inner) = cause.to_string();
            self.is_down.store(true, Relaxed);
        }
    }

    fn mark_up(&self) {
        self.is_down.store(false, Relaxed);
    }
}

impl Liveness {
    pub(super) fn new() -> Self {
        Self {
            state: State::default(),
            failures: AtomicU32::new(0),
            is_silent: AtomicBool::new(false),
            last_recheck: Mutex::default(),
            checks_at_once: Semaphore::new(CHECKS_AT_ONCE_PER_ORIGIN),
        }
    }

    /// It writes nothing while all is well, since every request comes here.
    pub(super) fn note_answer(&self) {
        if self.is_in_doubt() {
            self.failures.store(0, Relaxed);
            self.is_silent.store(false, Relaxed);
            self.state.mark_up();
        }
    }

    pub(super) fn note_silence(&self) {
        self.is_silent.store(true, Relaxed);
        self.note_failure(&"it takes connections, but gives no answer");
    }

    fn note_failure(&self, cause: &dyn Display) {
        if self.failures.fetch_add(1, Relaxed) >= FAILURES_TO_FALL - 1 {
            self.state.mark_down(cause);
        }
    }

    fn is_in_doubt(&self) -> bool {
        self.failures.load(Relaxed) > 0 || !self.state.is_up()
    }

    /// True for one of its sites at a time.
    fn take_recheck(&self, pause: Duration) -> bool {
        let mut last = self.last_recheck.lock().unwrap_or_else(PoisonError::into_inner);
        let is_due = self.is_in_doubt() && last.is_none_or(|last| last.elapsed() >= pause);
        if is_due {
            *last = Some(Instant::now());
        }
        is_due
    }
}

/// Returns once no site has the member any more.
async fn keep_checking(member: Weak<Member>) {
    let mut failures = 0;
    let mut last_check: Option<Instant> = None;
    while let Some(member) = member.upgrade() {
        let Some(probe) = &member.probe else { return };
        let liveness = &member.origin.liveness;
        let pause = probe.interval.min(RECOVERY_INTERVAL);
        let is_due = failures > 0 || last_check.is_none_or(|last| last.elapsed() >= probe.interval);
        if is_due || liveness.take_recheck(pause) {
            let _turns = (liveness.checks_at_once.acquire().await, CHECKS_AT_ONCE.acquire().await);
            last_check = Some(Instant::now());
            let mut fail = |cause: &dyn Display| {
                failures = FAILURES_TO_FALL.min(failures + 1);
                if failures == FAILURES_TO_FALL {
                    member.state.mark_down(cause);
                }
            };
            match check(&member.origin, probe.request.as_ref()).await {
                Finding::Sound => {
                    failures = 0;
                    liveness.note_answer();
                    member.state.mark_up();
                }
                Finding::Unreachable(error) => liveness.note_failure(&error),
                Finding::Silent => {
                    liveness.note_silence();
                    fail(&format_args!("its check gave no answer for {CONNECT_TIMEOUT:?}"));
                }
                Finding::Unsound(cause) => {
                    liveness.note_answer();
                    fail(&cause);
                }
            }
        }
        drop(member);
        sleep(pause).await;
    }
}

async fn check(origin: &Origin, request: Option<&ProbeRequest>) -> Finding {
    let is_http2 = origin.upstream.is_http2;
    let stream = match origin.connect(is_http2).await {
        Ok(stream) => stream,
        Err(error) => return Finding::Unreachable(error),
    };
    let Some(request) = request else {
        let is_alive = !origin.liveness.is_silent.load(Relaxed) || timeout(CONNECT_TIMEOUT, stir(stream)).await.is_ok();
        return if is_alive { Finding::Sound } else { Finding::Silent };
    };
    let asking = async { if is_http2 { ask_http2(stream, request).await } else { ask_http1(stream, request).await } };
    let path = &request.path;
    match timeout(CONNECT_TIMEOUT, asking).await {
        Ok(Ok(status)) if status.is_success() || status.is_redirection() => Finding::Sound,
        Ok(Ok(status)) => Finding::Unsound(format!("{path} gave {status}")),
        Ok(Err(error)) => Finding::Unsound(format!("{path}: {error}")),
        Err(_) => Finding::Silent,
    }
}

/// Starts the checks of a new member.
pub(super) fn start(member: &Arc<Member>, runtime: &tokio::runtime::Handle) {
    if member.probe.is_some() {
        runtime.spawn(keep_checking(Arc::downgrade(member)));
    }
}
