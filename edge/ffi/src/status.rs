//! How a call ends.

use std::cell::RefCell;
use std::ffi::{CString, c_char};
use std::fmt::Display;
use std::panic::{AssertUnwindSafe, catch_unwind};

/// How a call ended. Below zero is an error, which `whorl_last_error` explains.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum whorl_status {
    WhorlOk = 0,
    /// The bytes are the start of a ClientHello. Call again with these and more.
    WhorlIncomplete = 1,
    /// The snapshot does not have the fingerprint.
    WhorlNotFound = 2,
    /// There is no snapshot yet.
    WhorlNoSnapshot = 3,
    /// No further bytes can make these a ClientHello of up to 32 KiB.
    WhorlMalformed = -1,
    /// A pointer is null, a `size` is not set, or a value cannot be read.
    WhorlBadArgument = -2,
    /// A file or folder cannot be used.
    WhorlBadFile = -3,
    /// A fault in the library.
    WhorlInternal = -4,
}

pub(crate) struct Failure {
    status: whorl_status,
    message: String,
}

impl Failure {
    pub(crate) fn new(status: whorl_status, message: impl Display) -> Self {
        Self { status, message: message.to_string() }
    }

    pub(crate) fn argument(name: &str, fault: impl Display) -> Self {
        Self::new(whorl_status::WhorlBadArgument, format_args!("{name}: {fault}"))
    }

    pub(crate) fn null(name: &str) -> Self {
        Self::argument(name, "it is null")
    }

    pub(crate) fn file(message: impl Display) -> Self {
        Self::new(whorl_status::WhorlBadFile, message)
    }
}

thread_local! {
    static LAST_ERROR: RefCell<CString> = RefCell::default();
}

/// Why this thread's last failed call failed. Never null, and valid until the thread's next failure.
#[unsafe(no_mangle)]
pub extern "C" fn whorl_last_error() -> *const c_char {
    LAST_ERROR.try_with(|message| message.borrow().as_ptr()).unwrap_or(c"".as_ptr())
}

/// Runs the body of an exported function. A panic that reached C would abort the caller's process.
pub(crate) fn guard(body: impl FnOnce() -> Result<whorl_status, Failure>) -> whorl_status {
    let outcome = catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str).or_else(|| panic.downcast_ref().copied());
        Err(Failure::new(whorl_status::WhorlInternal, format_args!("a bug in Whorl: {}", text.unwrap_or("a panic"))))
    });
    outcome.unwrap_or_else(|failure| {
        let message = CString::new(failure.message.replace('\0', "\\0")).unwrap_or_default();
        // This fails only while the thread is ending.
        let _ = LAST_ERROR.try_with(|last| last.replace(message));
        failure.status
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_panic_becomes_a_status_and_a_message() {
        assert_eq!(guard(|| panic!("out of\0order")), whorl_status::WhorlInternal);
        assert_eq!(LAST_ERROR.take().as_c_str(), c"a bug in Whorl: out of\\0order");
    }
}
