//! One request, as the report keeps it.

use std::net::IpAddr;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, percent_encode};
use serde::{Deserialize, Serialize};
use whorl_rules::bare_host;
use whorl_schemas::span::Minute;
use whorl_schemas::{Request, Timestamp};

const ESCAPED_IN_PATHS: &AsciiSet = &CONTROLS.add(b' ').add(b'%').add(b'?').add(b'#');

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Record<'a> {
    pub(crate) millis: Option<u64>,
    pub(crate) weight: u64,
    pub(crate) status: Option<u16>,
    pub(crate) ip: Option<IpAddr>,
    pub(crate) asn: Option<u32>,
    pub(crate) network_name: Option<&'a str>,
    pub(crate) country: Option<&'a str>,
    pub(crate) ua: Option<&'a str>,
    pub(crate) method: Option<&'a str>,
    pub(crate) host: Option<&'a str>,
    pub(crate) path: Option<&'a str>,
    pub(crate) query: Option<&'a str>,
    pub(crate) is_asset: bool,
    #[serde(borrow)]
    headers: Option<Vec<(&'a str, &'a str)>>,
}

impl<'a> Record<'a> {
    pub(crate) fn of(request: &Request<'a>, status: Option<u16>, weight: u32) -> Self {
        Self {
            millis: request.ts.map(Timestamp::as_millis),
            weight: weight.into(),
            status,
            ip: request.ip,
            asn: request.asn,
            network_name: request.place.and_then(|place| place.network_name),
            country: request.country,
            ua: request.ua,
            method: request.method,
            host: request.host,
            path: request.path,
            query: request.query,
            is_asset: request.is_for_static_resource(),
            headers: request.headers.map(<[_]>::to_vec),
        }
    }

    pub(crate) fn request(&self) -> Request<'_> {
        let mut request = Request::default();
        request.ts = self.time();
        request.ip = self.ip;
        request.asn = self.asn;
        request.country = self.country;
        request.ua = self.ua;
        request.method = self.method;
        request.host = self.host;
        request.path = self.path;
        request.query = self.query;
        request.headers = self.headers.as_deref();
        request
    }

    pub(crate) fn time(&self) -> Option<Timestamp> {
        self.millis.map(Timestamp::from_millis)
    }

    pub(crate) fn minute(&self) -> Option<Minute> {
        self.time().map(Minute::of)
    }

    pub(crate) fn is_post(&self) -> bool {
        self.method.is_some_and(|method| method.eq_ignore_ascii_case("POST"))
    }

    pub(crate) fn is_missing(&self) -> bool {
        self.status == Some(404)
    }

    pub(crate) fn loads_asset(&self) -> bool {
        self.is_asset && self.status.is_none_or(|status| status < 400)
    }

    pub(crate) fn bare_host(&self) -> &str {
        bare_host(self.host.unwrap_or_default())
    }

    /// The address, or its /64 in IPv6, where one client has many.
    pub(crate) fn source(&self) -> Option<IpAddr> {
        self.ip.map(|ip| match ip {
            IpAddr::V4(_) => ip,
            IpAddr::V6(ip) => IpAddr::V6((ip.to_bits() >> 64 << 64).into()),
        })
    }

    /// One spelling for all that reach the same script. It is empty if the path is unknown.
    pub(crate) fn normal_path(&self) -> String {
        let path = self.path.unwrap_or_default();
        let decoded: Vec<u8> = percent_decode_str(path).collect();
        let mut kept = Vec::new();
        let mut is_folder = false;
        for segment in decoded.split(|byte| b"/\\".contains(byte)) {
            is_folder = matches!(segment, b"" | b"." | b"..");
            if segment == b".." {
                kept.pop();
            } else if !is_folder {
                kept.push(segment);
            }
        }
        let start = if path.starts_with('/') && !kept.is_empty() { "/" } else { "" };
        let end = if is_folder && !path.is_empty() { "/" } else { "" };
        format!("{start}{}{end}", percent_encode(&kept.join(&b'/'), ESCAPED_IN_PATHS))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_a_path_come_to_one() {
        for (spellings, normal) in [
            (&["/a.php", "//a.php", "/./a.php", "/b/../a.php", "/%61.php", "/b\\..\\a.php"][..], "/a.php"),
            (&["/", "//", "/a/..", "/../"], "/"),
            (&["/a/", "/a//", "/a/."], "/a/"),
            (&["/café 1", "/caf%c3%a9%201"], "/caf%C3%A9%201"),
            (&["*"], "*"),
            (&[""], ""),
        ] {
            for path in spellings {
                assert_eq!(Record { path: Some(path), ..Record::default() }.normal_path(), normal, "{path}");
            }
        }
    }
}
