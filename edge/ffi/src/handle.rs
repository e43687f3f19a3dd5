//! What the library allocates and the caller holds.

use std::ptr;

use nix::sys::signal::{SigSet, SigmaskHow};

use crate::status::{Failure, guard, whorl_status};

/// Leaves the new handle in `out`, or null if there is none. `out` must be null or writable.
pub(crate) unsafe fn create<T>(out: *mut *mut T, make: impl FnOnce() -> Result<T, Failure>) -> whorl_status {
    guard(|| {
        if out.is_null() {
            return Err(Failure::null("out"));
        }
        // SAFETY: it is not null, and the caller vouches for the rest.
        let put = |handle| unsafe { out.write(handle) };
        put(ptr::null_mut());
        put(Box::into_raw(Box::new(make()?)));
        Ok(whorl_status::WhorlOk)
    })
}

/// `handle` must be null, or come from [`create`] and never be used again.
pub(crate) unsafe fn destroy<T>(handle: *mut T) {
    guard(|| {
        if !handle.is_null() {
            // SAFETY: `create` made it from a box, and the caller gives it up.
            drop(unsafe { Box::from_raw(handle) });
        }
        Ok(whorl_status::WhorlOk)
    });
}

/// Threads inherit the signal mask. So those that `start` spawns never take a signal meant to wake the program's own.
pub(crate) fn without_signals<T>(start: impl FnOnce() -> T) -> T {
    struct Restore(SigSet);

    impl Drop for Restore {
        fn drop(&mut self) {
            let _ = self.0.thread_set_mask();
        }
    }

    let _restore = SigSet::all().thread_swap_mask(SigmaskHow::SIG_SETMASK).map(Restore);
    start()
}
