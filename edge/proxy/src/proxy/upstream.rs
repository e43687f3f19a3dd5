//! An origin's address.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use hyper::Uri;
use hyper::http::uri::Authority;

/// What `sockaddr_un` holds on every Unix.
const MAX_SOCKET_PATH_BYTES: usize = 103;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Upstream {
    pub(super) address: Address,
    /// Whether it gets all requests by HTTP/2, and not only gRPC's.
    pub(super) is_http2: bool,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Address {
    Plain(Authority),
    Tls(Authority),
    Unix(PathBuf),
}

impl Upstream {
    /// `None` if an ordinary client of HTTP/1 cannot reach it.
    pub fn url(&self) -> Option<String> {
        (!self.is_http2 && !matches!(self.address, Address::Unix(_))).then(|| self.to_string())
    }

    /// For a request that has no host of its own.
    pub(super) fn host(&self) -> &str {
        match &self.address {
            Address::Plain(authority) | Address::Tls(authority) => authority.as_str(),
            Address::Unix(_) => "localhost",
        }
    }

    fn unix(path: &str, is_http2: bool) -> Result<Self, &'static str> {
        let path = path.strip_prefix("//").unwrap_or(path);
        if !Path::new(path).is_absolute() {
            Err("expected the socket's whole path, such as unix:/run/shop.sock")
        } else if path.len() > MAX_SOCKET_PATH_BYTES {
            Err("a socket's path can have at most 103 bytes")
        } else {
            Ok(Self { address: Address::Unix(path.into()), is_http2 })
        }
    }
}

impl FromStr for Upstream {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        const EXPECTED: &str = "expected a URL with no path or password, such as http://127.0.0.1:3000";
        let text = text.trim();
        if let Some(path) = text.strip_prefix("unix:") {
            return Self::unix(path, false);
        } else if let Some(path) = text.strip_prefix("h2c+unix:") {
            return Self::unix(path, true);
        }
        let uri = text.parse::<Uri>().ok().filter(|uri| uri.path() == "/" && uri.query().is_none());
        let uri = uri.filter(|_| !text.contains('@')).ok_or(EXPECTED)?;
        let authority = uri.authority().cloned().ok_or(EXPECTED)?;
        if authority.port().is_none() && authority.as_str() != authority.host() {
            return Err("its port is not a number up to 65535");
        }
        match uri.scheme_str() {
            Some("http") => Ok(Self { address: Address::Plain(authority), is_http2: false }),
            Some("https") => Ok(Self { address: Address::Tls(authority), is_http2: false }),
            Some("h2c") => Ok(Self { address: Address::Plain(authority), is_http2: true }),
            Some("h2") => Ok(Self { address: Address::Tls(authority), is_http2: true }),
            Some("grpc" | "grpcs") => Err("write http:// or https://, since gRPC finds its way to HTTP/2 by itself"),
            _ => Err(EXPECTED),
        }
    }
}

impl fmt::Display for Upstream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.address, self.is_http2) {
            (Address::Plain(authority), false) => write!(f, "http://{authority}"),
            (Address::Plain(authority), true) => write!(f, "h2c://{authority}"),
            (Address::Tls(authority), false) => write!(f, "https://{authority}"),
            (Address::Tls(authority), true) => write!(f, "h2://{authority}"),
            (Address::Unix(path), false) => write!(f, "unix:{}", path.display()),
            (Address::Unix(path), true) => write!(f, "h2c+unix:{}", path.display()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_is_shown_as_it_is_written() {
        for text in ["http://a:1", "https://a", "h2c://[::1]:2", "h2://a.example", "unix:/a b", "h2c+unix:/a"] {
            assert_eq!(text.parse::<Upstream>().unwrap().to_string(), text);
        }
        assert_eq!("unix:///a".parse::<Upstream>(), "unix:/a".parse());
        for text in ["a:1", "http://a/b", "http://u:p@a", "http://a:99999", "ftp://a", "unix:a", "unix:", ""] {
            assert!(text.parse::<Upstream>().is_err(), "{text}");
        }
    }
}
