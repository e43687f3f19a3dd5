//! Look-ups in a folder of snapshots.

use std::ffi::c_char;

use whorl_snapshot::{Reader, Signals};

use crate::handle::{create, destroy, without_signals};
use crate::memory::{Growing, path, whorl_text};
use crate::status::{Failure, guard, whorl_status};

/// Follows a folder of snapshots.
pub struct whorl_snapshots(Reader);

/// How a fingerprint behaved in the last hour; see docs/signals.md. What no event told is -1.
#[repr(C)]
pub struct whorl_signals {
    pub size: usize,
    /// How long ago the snapshot was made. A look-up answers however old that is.
    pub age_ms: i64,
    pub reqs_1h: i64,
    pub ips_1h: i64,
    pub uas_1h: i64,
    pub paths_1h: i64,
    pub h2h3_ratio_1h: f64,
    pub browser_ratio_1h: f64,
    pub cache_ratio_1h: f64,
    pub heuristic_ratio_1h: f64,
    pub post_ratio_1h: f64,
    pub error_ratio_1h: f64,
    pub reqs_rank_1h: i64,
    pub ips_rank_1h: i64,
    pub uas_rank_1h: i64,
    pub paths_rank_1h: i64,
    pub reqs_quantile_1h: f64,
    pub ips_quantile_1h: f64,
    /// 1 if some of its requests may have been shed, else 0.
    pub partial: i64,
}

// SAFETY: it is `repr(C)`, starts with its size and holds only numbers.
unsafe impl Growing for whorl_signals {
    const NAME: &str = "signals";
}

/// Starts a thread that follows a folder which `whorl pull` fills. The folder need not exist yet.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whorl_snapshots_open(folder: *const c_char, out: *mut *mut whorl_snapshots) -> whorl_status {
    let open = || {
        // SAFETY: it is null or valid, by the header's terms.
        let folder = unsafe { path(folder) }.ok_or_else(|| Failure::null("folder"))?;
        let reader = without_signals(|| Reader::watch(&folder));
        reader.map(whorl_snapshots).map_err(|error| Failure::file(format_args!("{}: {error}", folder.display())))
    };
    // SAFETY: as above.
    unsafe { create(out, open) }
}

/// Makes a handle for another thread, which shares the snapshots.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whorl_snapshots_clone(
    snapshots: *const whorl_snapshots,
    out: *mut *mut whorl_snapshots,
) -> whorl_status {
    // SAFETY: each is null or valid, by the header's terms.
    unsafe { create(out, || Ok(whorl_snapshots(reader(snapshots)?.clone()))) }
}

/// Looks a JA4 up in the newest valid snapshot, with no lock and no allocation.
///
/// Returns `WHORL_OK` and fills in `signals`, or `WHORL_NOT_FOUND`, or `WHORL_NO_SNAPSHOT`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whorl_snapshots_get(
    snapshots: *const whorl_snapshots,
    ja4: whorl_text,
    signals: *mut whorl_signals,
) -> whorl_status {
    guard(|| {
        // SAFETY: it is null or valid, by the header's terms.
        let reader = unsafe { reader(snapshots) }?;
        // SAFETY: likewise.
        let ja4 = unsafe { ja4.parse("ja4") }?;
        // SAFETY: likewise.
        let size = unsafe { whorl_signals::shared_bytes(signals) }?;
        let ja4 = ja4.ok_or_else(|| Failure::argument("ja4", "it is empty"))?;
        match reader.with(|snapshot| Some((snapshot.get(&ja4)?, snapshot.age()))) {
            None => Ok(whorl_status::WhorlNoSnapshot),
            Some(None) => Ok(whorl_status::WhorlNotFound),
            Some(Some((found, age))) => {
                let age_ms = age.as_millis().try_into().unwrap_or(i64::MAX);
                // SAFETY: as above.
                unsafe { translate(&found, size, age_ms).write(signals) }?;
                Ok(whorl_status::WhorlOk)
            }
        }
    })
}

/// Frees a handle, which may be null. The thread ends soon after the last clone.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn whorl_snapshots_free(snapshots: *mut whorl_snapshots) {
    // SAFETY: it is null or a live handle, by the header's terms.
    unsafe { destroy(snapshots) }
}

unsafe fn reader<'a>(snapshots: *const whorl_snapshots) -> Result<&'a Reader, Failure> {
    // SAFETY: it is null or a live handle that no other thread is using, by the header's terms.
    Ok(&unsafe { snapshots.as_ref() }.ok_or_else(|| Failure::null("snapshots"))?.0)
}

fn translate(signals: &Signals, size: usize, age_ms: i64) -> whorl_signals {
    let count = |count: Option<u64>| count.map_or(-1, |count| count.try_into().unwrap_or(i64::MAX));
    let share = |share: Option<f64>| share.unwrap_or(-1.0);
    whorl_signals {
        size,
        age_ms,
        reqs_1h: count(Some(signals.reqs_1h)),
        ips_1h: count(signals.ips_1h),
        uas_1h: count(signals.uas_1h),
        paths_1h: count(signals.paths_1h),
        h2h3_ratio_1h: share(signals.h2h3_ratio_1h),
        browser_ratio_1h: share(signals.browser_ratio_1h),
        cache_ratio_1h: share(signals.cache_ratio_1h),
        heuristic_ratio_1h: share(signals.heuristic_ratio_1h),
        post_ratio_1h: share(signals.post_ratio_1h),
        error_ratio_1h: share(signals.error_ratio_1h),
        reqs_rank_1h: count(Some(signals.reqs_rank_1h)),
        ips_rank_1h: count(signals.ips_rank_1h),
        uas_rank_1h: count(signals.uas_rank_1h),
        paths_rank_1h: count(signals.paths_rank_1h),
        reqs_quantile_1h: signals.reqs_quantile_1h,
        ips_quantile_1h: share(signals.ips_quantile_1h),
        partial: signals.partial.into(),
    }
}
