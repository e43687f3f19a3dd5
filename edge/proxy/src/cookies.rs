//! Whorl's own cookies. None is set before a challenge, and the origin sees none of them.

use std::borrow::Cow;
use std::net::IpAddr;
use std::sync::LazyLock;
use std::time::Duration;

use hyper::header::{self, HeaderMap, HeaderValue};
use memchr::memmem::Finder;
use whorl_rules::bare_host;
use whorl_schemas::Request;

/// The pass.
pub(crate) const CLEARANCE: &str = "whorl_clearance";
/// Shows that cookies work, and that a solution comes from the browser that was challenged.
pub(crate) const VISIT: &str = "whorl_visit";
/// For a few seconds, how the visitor had come to the challenged page.
pub(crate) const RETURN: &str = "whorl_return";
/// With this before its name, a sibling host cannot set a cookie.
const HOST_ONLY: &str = "__Host-";

/// Where a cookie is to hold.
#[derive(Clone, Copy)]
pub(crate) struct Scope<'a> {
    pub(crate) is_secure: bool,
    pub(crate) is_framed: bool,
    /// For all hosts under this domain, and not only for the one that sets it.
    pub(crate) domain: Option<&'a str>,
}

impl Scope<'_> {
    fn prefix(self) -> &'static str {
        if self.is_secure && self.domain.is_none() { HOST_ONLY } else { "" }
    }

    /// The value of a `Set-Cookie` header, without `HttpOnly`.
    pub(crate) fn cookie(self, name: &str, value: &str, lifetime: Duration) -> String {
        let prefix = if name == CLEARANCE { "" } else { self.prefix() };
        let mut cookie = format!("{prefix}{name}={value}; Max-Age={}; Path=/", lifetime.as_secs());
        if let Some(domain) = self.domain {
            cookie += &format!("; Domain={domain}");
        }
        // A pass gives no authority at the origin, and must come with another site's form. Browsers allow that only in HTTPS.
        if self.is_secure {
            cookie += "; Secure; SameSite=None";
            cookie += if self.is_framed { "; Partitioned" } else { "" };
        }
        cookie
    }

    pub(crate) fn set(self, headers: &mut HeaderMap, name: &str, value: &str, lifetime: Duration) {
        if let Ok(cookie) = HeaderValue::try_from(self.cookie(name, value, lifetime) + "; HttpOnly") {
            headers.append(header::SET_COOKIE, cookie);
        }
    }

    /// A cookie that this host has set for itself.
    pub(crate) fn read<'r>(self, request: &Request<'r>, name: &'static str) -> Option<&'r str> {
        all(request).find_map(|cookie| cookie.strip_prefix(self.prefix())?.strip_prefix(name)?.strip_prefix('='))
    }
}

/// A sibling site can set a cookie of the same name, but a request must not buy thousands of checks.
pub(crate) fn passes<'r>(request: &Request<'r>) -> impl Iterator<Item = &'r str> {
    all(request).filter_map(|cookie| cookie.strip_prefix(CLEARANCE)?.strip_prefix('=')).take(4)
}

fn all<'r>(request: &Request<'r>) -> impl Iterator<Item = &'r str> + use<'r> {
    let headers = request.headers.unwrap_or_default().iter().filter(|(name, _)| *name == "cookie");
    headers.flat_map(|(_, value)| value.split(';')).map(str::trim_ascii)
}

/// The domain that a host in lower case shares with its siblings. An address or a bare name has none.
pub(crate) fn registrable_domain(host: &str) -> Option<&str> {
    let host = bare_host(host);
    let is_name = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'-' | b'_'));
    psl::domain_str(host).filter(|_| is_name && host.parse::<IpAddr>().is_err())
}

/// The site's own cookies in one value, as HTTP/1 needs them. HTTP/2 may have split them.
pub(crate) fn of_the_site<'a>(values: impl Iterator<Item = &'a [u8]> + Clone) -> Cow<'a, [u8]> {
    static OURS: LazyLock<Finder<'static>> = LazyLock::new(|| Finder::new("whorl_"));
    let mut each = values.clone();
    if let (Some(only), None) = (each.next(), each.next())
        && OURS.find(only).is_none()
    {
        return only.into();
    }
    let cookies = values.flat_map(|value| value.split(|byte| *byte == b';')).map(<[u8]>::trim_ascii);
    let kept: Vec<_> = cookies.filter(|cookie| !cookie.is_empty() && !is_ours(cookie)).collect();
    kept.join(&b"; "[..]).into()
}

fn is_ours(cookie: &[u8]) -> bool {
    let name = cookie.split(|byte| *byte == b'=').next().unwrap_or_default();
    let name = name.strip_prefix(HOST_ONLY.as_bytes()).unwrap_or(name);
    [CLEARANCE, VISIT, RETURN].iter().any(|ours| ours.as_bytes() == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn siblings_share_a_domain_and_strangers_under_a_public_suffix_do_not() {
        for (host, domain) in [
            ("www.shop.example:8443", Some("shop.example")),
            ("shop.co.uk", Some("shop.co.uk")),
            ("ann.github.io", Some("ann.github.io")),
            ("localhost", None),
            ("127.0.0.1:8443", None),
            ("[::1]:8443", None),
            ("a.example; Path=/x", None),
        ] {
            assert_eq!(registrable_domain(host), domain, "{host}");
        }
    }
}
