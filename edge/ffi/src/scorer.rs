//! Opens a scorer, and asks it.

use std::ffi::c_char;
use std::time::Duration;

use ::whorl_scorer::{Dns, Options, Scorer};

use crate::handle::{create, destroy, without_signals};
use crate::memory::{Growing, path};
use crate::request::whorl_request;
use crate::status::{Failure, guard, whorl_status};
use crate::verdict::{OwnedVerdict, whorl_verdict};

/// Gives verdicts.
pub struct whorl_scorer(Scorer);

/// What a scorer is made from; see docs/scoring.md. Any field but `size` may be zero. Changed files are read again.
#[repr(C)]
pub struct whorl_options {
    pub size: usize,
    /// A snapshot file, or a folder that `whorl pull` fills. It must exist.
    pub snapshot: *const c_char,
    pub rules: *const c_char,
    pub model: *const c_char,
    pub attack_model: *const c_char,
    pub bots: *const c_char,
    /// Where to check bots' addresses: `system`, or such as `127.0.0.1:53`. The default is nowhere.
    pub dns: *const c_char,
    /// An older snapshot is not used. The default is 600.
    pub max_snapshot_age_seconds: u32,
    /// If not 0, every request passes, and the verdict's `withheld` says what the rules would have done.
    pub dry_run: u32,
}

// SAFETY: it is `repr(C)`, starts with its size and holds only numbers and raw pointers.
unsafe impl Growing for whorl_options {
    const NAME: &str = "options";
}

/// Reads the files, and starts the threads that follow them. `options` may be null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whorl_scorer_open(options: *const whorl_options, out: *mut *mut whorl_scorer) -> whorl_status {
    let open = || {
        // SAFETY: it and its fields are null or valid, by the header's terms.
        let options = if options.is_null() { Options::default() } else { unsafe { translate(options) }? };
        without_signals(|| Scorer::open(options)).map(whorl_scorer).map_err(Failure::file)
    };
    // SAFETY: as above.
    unsafe { create(out, open) }
}

/// Makes a handle for another thread, which shares the files, the rate limits and the DNS answers.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whorl_scorer_clone(scorer: *const whorl_scorer, out: *mut *mut whorl_scorer) -> whorl_status {
    // SAFETY: each is null or valid, by the header's terms.
    unsafe { create(out, || Ok(whorl_scorer(scorer.as_ref().ok_or_else(|| Failure::null("scorer"))?.0.clone()))) }
}

/// Judges a request, and waits for nothing. Each call counts toward the rate limits.
///
/// Free the verdict with `whorl_verdict_free`. It may outlive the request and the scorer.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whorl_score(
    scorer: *mut whorl_scorer,
    request: *const whorl_request,
    out: *mut *mut whorl_verdict,
) -> whorl_status {
    // SAFETY: each is null or valid, and no other thread is using the scorer, by the header's terms. An `OwnedVerdict` starts
    // with its verdict, so a pointer to the one is a pointer to the other.
    unsafe {
        create(out.cast::<*mut OwnedVerdict>(), || {
            let scorer = &mut scorer.as_mut().ok_or_else(|| Failure::null("scorer"))?.0;
            let given = whorl_request::read(request)?;
            given.with(|request| OwnedVerdict::new(&scorer.score(request), request, given.wants_json != 0))?
        })
    }
}

/// Returns `WHORL_BAD_FILE` while the newest version of a file is refused, and the one before it is in use.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whorl_scorer_check(scorer: *const whorl_scorer) -> whorl_status {
    guard(|| {
        // SAFETY: it is null or a live handle that no other thread is using, by the header's terms.
        let scorer = unsafe { scorer.as_ref() }.ok_or_else(|| Failure::null("scorer"))?;
        let refusals: Vec<_> = scorer.0.refusals().iter().map(ToString::to_string).collect();
        if refusals.is_empty() { Ok(whorl_status::WhorlOk) } else { Err(Failure::file(refusals.join("\n"))) }
    })
}

/// Frees a handle, which may be null. The threads end soon after the last clone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whorl_scorer_free(scorer: *mut whorl_scorer) {
    // SAFETY: it is null or a live handle, by the header's terms.
    unsafe { destroy(scorer) }
}

unsafe fn translate(given: *const whorl_options) -> Result<Options, Failure> {
    let mut options = Options::default();
    // SAFETY: the caller vouches for it.
    let given = unsafe { whorl_options::read(given) }?;
    let texts = [given.snapshot, given.rules, given.model, given.attack_model, given.bots, given.dns];
    let server;
    [options.snapshot, options.rules, options.model, options.attack_model, options.bots, server] =
        // SAFETY: and for its fields.
        texts.map(|text| unsafe { path(text) });
    options.dns = match server.as_ref().map(|server| server.to_string_lossy()).as_deref() {
        None => Dns::Off,
        Some("system") => Dns::System,
        Some(other) => {
            Dns::Server(other.parse().map_err(|_| Failure::argument("dns", "expected `system` or IP:PORT"))?)
        }
    };
    if given.max_snapshot_age_seconds != 0 {
        options.max_snapshot_age = Duration::from_secs(given.max_snapshot_age_seconds.into());
    }
    options.dry_run = given.dry_run != 0;
    Ok(options)
}
