//! Keeps librdkafka running when the clock is set back.
//!
//! Its threads sleep in C11's `cnd_timedwait`, whose deadline is on the wall clock. Set that back by two hours, and a
//! wait of 100 ms lasts two hours unless something ends it. The linker prefers the function here to glibc's.

#![cfg(all(target_os = "linux", target_env = "gnu"))]
#![allow(unsafe_code)]

use std::time::{Duration, SystemTime};

use libc::{CLOCK_MONOTONIC, ETIMEDOUT, c_int, clockid_t, pthread_cond_t, pthread_mutex_t, timespec};

// From glibc's <threads.h>.
const THRD_SUCCESS: c_int = 0;
const THRD_ERROR: c_int = 2;
const THRD_TIMEDOUT: c_int = 4;

unsafe extern "C" {
    fn pthread_cond_clockwait(
        condition: *mut pthread_cond_t,
        mutex: *mut pthread_mutex_t,
        clock: clockid_t,
        deadline: *const timespec,
    ) -> c_int;
}

/// # Safety
/// As in C: `condition` is initialised, and the caller holds `mutex`.
#[unsafe(no_mangle)]
unsafe extern "C" fn cnd_timedwait(
    condition: *mut pthread_cond_t,
    mutex: *mut pthread_mutex_t,
    deadline: &timespec,
) -> c_int {
    let wait = since_epoch(deadline).saturating_sub(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default());
    let mut steady = *deadline;
    // SAFETY: it writes one `timespec`, to a local.
    unsafe { libc::clock_gettime(CLOCK_MONOTONIC, &mut steady) };
    let end = since_epoch(&steady) + wait;
    steady.tv_sec = end.as_secs() as _;
    steady.tv_nsec = end.subsec_nanos() as _;
    // SAFETY: glibc's `cnd_t` and `mtx_t` are these two types under other names, and the caller vouches for both.
    match unsafe { pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC, &steady) } {
        0 => THRD_SUCCESS,
        ETIMEDOUT => THRD_TIMEDOUT,
        _ => THRD_ERROR,
    }
}

fn since_epoch(time: &timespec) -> Duration {
    Duration::new(time.tv_sec.max(0) as u64, time.tv_nsec as u32)
}
