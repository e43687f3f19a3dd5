//! What the values of a log format's variables look like.

use crate::address::{is_chain, parse_ip};

/// A client can write anything into some values, such as ` [` into its user name. Knowing what the others look like
/// finds the right cuts all the same.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    /// Or a chain of them.
    Address,
    Time,
    /// A time in one word, so that a word before it is a prefix.
    Rfc3339,
    Number,
    /// One value for each proxy or each try of an upstream: `a, b : c`.
    List,
    Any,
    /// Whatever was appended to a well-known format.
    Rest,
    /// HAProxy's `{a|b} {c}`.
    Captures,
}

impl Kind {
    pub(super) fn of(variable: &str) -> Self {
        match variable {
            "remote_addr" | "client_ip" => Self::Address,
            "time_local" | "time_iso8601" | "msec" | "accept_date" | "start_time" => Self::Time,
            "status" | "bytes_sent" | "body_bytes_sent" | "client_port" | "remote_port" | "server_port"
            | "request_count" => Self::Number,
            "alb_time" => Self::Rfc3339,
            "_rest" => Self::Rest,
            "_captures" => Self::Captures,
            _ if variable.starts_with("upstream_") || variable.to_ascii_lowercase().contains("forwarded") => Self::List,
            _ => Self::Any,
        }
    }

    pub(super) fn max_length(self) -> usize {
        match self {
            Self::Address => 1024,
            Self::Time | Self::Rfc3339 => 48,
            Self::Number => 20,
            _ => usize::MAX,
        }
    }

    /// Whether a value that has come as far as `text` goes on in the `rest` of the line.
    pub(super) fn goes_on(self, text: &str, rest: &str) -> bool {
        self == Self::List
            && rest.starts_with(' ')
            && (text.ends_with(',') || text.ends_with(" :") || rest.starts_with(" : "))
    }

    #[inline]
    pub(super) fn fits(self, text: &str, is_strict: bool) -> bool {
        match self {
            // What has a space inside a hop is a prefix, unless the line fits in no other way.
            Self::Address if is_chain(text) => !is_strict || text.split(',').all(|hop| !hop.trim_ascii().contains(' ')),
            Self::Address if is_strict => !text.contains(' ') && parse_ip(text).is_some(),
            Self::Address => !text.contains(' '),
            Self::Time if is_strict => crate::time::is_time(text),
            Self::Time => !text.contains('['),
            Self::Rfc3339 => !text.contains(' ') && text.as_bytes().get(10) == Some(&b'T'),
            Self::Number => !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-'),
            _ => true,
        }
    }
}
