//! Where a `redirect` rule sends a request. The visitor chooses parts of that, but no host that the rule leaves no room for.

use std::fmt::Write;

use crate::expression::{Field, GAP, Operand, Reader, Value, bare_host, normal_path};

/// Proxies and browsers take a header of this length.
pub(crate) const MAX_LOCATION_BYTES: usize = 8192;

#[derive(Debug)]
pub(crate) struct Redirect {
    pub(crate) status: u16,
    pub(crate) target: Target,
    pub(crate) keeps_path: bool,
    pub(crate) keeps_query: bool,
}

#[derive(Debug)]
pub(crate) enum Target {
    Fixed(String),
    /// With the host that the expression spells out, if any, in which a [`GAP`] stands for what it fills in.
    Built(Operand, Option<String>),
}

impl Target {
    pub(crate) fn built_by(operand: Operand) -> Self {
        let outline = operand.outline().to_ascii_lowercase();
        // What follows a whole name is its path, and must not make it a longer name.
        let host = authority_of(&outline).map(|host| match host.trim_end_matches(GAP) {
            whole if whole.ends_with(|char: char| char.is_ascii_alphanumeric() || char == ']') => whole.into(),
            _ => host.into(),
        });
        Self::Built(operand, host)
    }
}

impl Redirect {
    pub(crate) fn fields(&self) -> Vec<&Field> {
        match &self.target {
            Target::Fixed(_) => Vec::new(),
            Target::Built(operand, _) => operand.fields(),
        }
    }

    /// None if the request makes it absent, too long, or a way to another host.
    pub(crate) fn location(&self, reader: &mut Reader<'_>) -> Option<String> {
        let target = match &self.target {
            Target::Fixed(url) => escaped(url.as_bytes()),
            Target::Built(operand, host) => {
                let Value::Text(text) = reader.read(operand)? else { return None };
                let url = escaped(text);
                let own = reader.request().host.unwrap_or_default();
                let is_allowed = |authority: &str| {
                    is_authority(authority)
                        && (bare_host(authority).eq_ignore_ascii_case(bare_host(own))
                            || host.as_ref().is_some_and(|host| fits(host, &authority.to_ascii_lowercase())))
                };
                (url.starts_with('/') || authority_of(&url).is_some_and(is_allowed)).then_some(url)?
            }
        };
        let (rest, fragment) = target.split_at(target.find('#').unwrap_or(target.len()));
        let (start, query) = rest.split_at(rest.find('?').unwrap_or(rest.len()));
        let kept = |text: &str| escaped(text.as_bytes()).replace('#', "%23");
        let request = reader.request();
        let mut location = start.to_owned();
        if self.keeps_path {
            let path = kept(&normal_path(request.path.unwrap_or_default()));
            location = format!("{}/{}", start.trim_end_matches('/'), path.trim_start_matches('/'));
        }
        location.push_str(query);
        if let Some(own) = request.query.filter(|own| self.keeps_query && !own.is_empty()) {
            location.extend([if query.is_empty() { "?" } else { "&" }, &kept(own)]);
        }
        location.push_str(fragment);
        // A browser takes `//a` for another site.
        let slashes = location.len() - location.trim_start_matches('/').len();
        location.drain(..slashes.saturating_sub(1));
        Some(location).filter(|location| location.len() <= MAX_LOCATION_BYTES)
    }
}

/// The host and the port of a URL that starts with `http://` or `https://`.
pub(crate) fn authority_of(url: &str) -> Option<&str> {
    let (scheme, rest) = url.split_once("://")?;
    let is_http = scheme.eq_ignore_ascii_case("http") || scheme.eq_ignore_ascii_case("https");
    rest.split(['/', '?', '#']).next().filter(|_| is_http)
}

/// Without a user, an escape or anything else that browsers read in ways of their own.
pub(crate) fn is_authority(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_:[]".contains(&byte))
}

fn fits(host: &str, authority: &str) -> bool {
    match host.split_once(GAP).zip(host.rsplit_once(GAP)) {
        Some(((start, _), (_, end))) => authority.strip_prefix(start).is_some_and(|rest| rest.ends_with(end)),
        None => authority == host,
    }
}

/// A browser drops tabs and line breaks, and takes a backslash for a slash.
fn escaped(text: &[u8]) -> String {
    let mut url = String::with_capacity(text.len());
    for &byte in text {
        if byte.is_ascii_graphic() && !b"\\\"<>`".contains(&byte) {
            url.push(byte.into());
        } else {
            _ = write!(url, "%{byte:02X}");
        }
    }
    url
}
