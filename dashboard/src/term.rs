//! What an operator searches for, from what they type or paste.

use std::net::{IpAddr, SocketAddr};

use aho_corasick::AhoCorasick;
use ipnet::IpNet;
use whorl_aggregator_core::network_of;
use whorl_rules::{bare_host, normal_path};
use whorl_schemas::{Event, Ja4};

use crate::scored::Scored;

/// An event's texts are no longer.
const MAX_BYTES: usize = 4096;

pub(crate) enum SearchTerm {
    Ja4(Ja4),
    /// With the network that stands for it where addresses are anonymized.
    Network(IpNet, Option<IpAddr>),
    Asn(u32),
    Location(Location),
    /// A host, a request id, or a part of an agent. With a slash it may also be a URL that lacks its scheme.
    Text(String, AhoCorasick, Option<Location>),
}

/// A path as rules read it, perhaps on one host.
pub(crate) struct Location {
    host: Option<String>,
    path: String,
    /// Whether all paths that start so are meant.
    is_start: bool,
}

impl SearchTerm {
    pub(crate) fn parse(text: &str, is_anonymized: bool) -> Result<Self, String> {
        let text = text.trim();
        if text.is_empty() || text.len() > MAX_BYTES {
            return Err(format!("expected a path, host, address, agent or request id of 1 to {MAX_BYTES} bytes"));
        }
        let text = without_label(text);
        let bare = text.trim_matches(['[', ']']).parse::<IpAddr>();
        let address = bare.or_else(|_| text.parse::<SocketAddr>().map(|socket| socket.ip()));
        Ok(if let Ok(ja4) = Ja4::parse_or_stand_in(text).or_else(|_| text.to_ascii_lowercase().parse()) {
            Self::Ja4(ja4)
        } else if let Ok(network) = address.map(|ip| ip.to_canonical().into()).or_else(|_| text.parse::<IpNet>()) {
            Self::Network(network.trunc(), is_anonymized.then(|| network_of(network.network())))
        } else if let Some(asn) = text.to_ascii_uppercase().strip_prefix("AS").and_then(|number| number.parse().ok()) {
            Self::Asn(asn)
        } else if text.starts_with('/') {
            Self::Location(Location::new(None, text.split(['?', '#']).next().unwrap_or(text)))
        } else if let Some(location) = Location::of_url(text) {
            Self::Location(location)
        } else {
            let finder = AhoCorasick::builder().ascii_case_insensitive(true).build([text]);
            let location = Location::of_url(&format!("https://{text}")).filter(|_| text.contains('/'));
            let location = location.filter(|it| it.host.as_ref().is_some_and(|host| host.contains('.')));
            Self::Text(text.into(), finder.map_err(|error| error.to_string())?, location)
        })
    }

    pub(crate) fn fits(&self, event: &Event<'_>) -> bool {
        match self {
            Self::Ja4(ja4) => event.ja4 == *ja4,
            Self::Network(network, anonymized) => {
                event.ip.is_some_and(|ip| network.contains(&ip) || Some(ip) == *anonymized)
            }
            Self::Asn(asn) => event.asn == Some(*asn),
            Self::Location(location) => location.fits(event),
            Self::Text(text, finder, location) => {
                let is_host = |host: &str| host.eq_ignore_ascii_case(text);
                event.request_id.as_deref().is_some_and(|id| id.eq_ignore_ascii_case(text))
                    || event.host.as_deref().is_some_and(|host| is_host(host) || is_host(bare_host(host)))
                    || event.ua.as_deref().is_some_and(|ua| finder.is_match(ua))
                    || location.as_ref().is_some_and(|location| location.fits(event))
            }
        }
    }

    /// [`Self::fits`], or the whole name of the request's client or rule.
    pub(crate) fn fits_scored(&self, request: &Scored) -> bool {
        let names = [Some(&request.outcome.client), request.outcome.rule.as_ref()];
        let is_named = |text: &str| names.into_iter().flatten().any(|name| name.eq_ignore_ascii_case(text));
        self.fits(request.event()) || matches!(self, Self::Text(text, ..) if is_named(text))
    }

    /// A condition for ClickHouse that holds wherever [`Self::fits`] does, and the values to bind.
    pub(crate) fn sql(&self) -> (String, Vec<String>) {
        match self {
            Self::Ja4(ja4) => ("key = {a:String}".into(), vec![ja4.to_string()]),
            Self::Network(network, anonymized) => (
                "ip IS NOT NULL AND (isIPAddressInRange(ifNull(ip, '::'), {a:String}) OR ip = {b:String})".into(),
                vec![network.to_string(), anonymized.map(|ip| ip.to_string()).unwrap_or_default()],
            ),
            Self::Asn(asn) => ("asn = toUInt32({a:String})".into(), vec![asn.to_string()]),
            Self::Location(location) => (location.sql(), location.values()),
            Self::Text(text, _, location) => {
                let of_text = "lower(request_id) = lower({c:String}) OR positionCaseInsensitive(ua, {c:String}) > 0
                    OR startsWith(lower(host), lower({c:String}))";
                let of_location = location.as_ref().map_or("0".into(), Location::sql);
                let mut values = location.as_ref().map_or(vec![String::new(); 2], Location::values);
                values.push(text.clone());
                (format!("{of_text} OR ({of_location})"), values)
            }
        }
    }

    /// Its kind, and its value as it was understood.
    pub(crate) fn described(&self) -> (&'static str, String) {
        match self {
            Self::Ja4(ja4) => ("ja4", ja4.to_string()),
            Self::Network(it, None) if it.prefix_len() == it.max_prefix_len() => ("address", it.to_string()),
            Self::Network(it, Some(_)) if it.prefix_len() == it.max_prefix_len() => ("anonymized", it.to_string()),
            Self::Network(network, _) => ("network", network.to_string()),
            Self::Asn(asn) => ("network", asn.to_string()),
            Self::Location(Location { host: Some(host), path, is_start: true }) if path.is_empty() => {
                ("host", host.clone())
            }
            Self::Location(Location { path, is_start: false, .. }) => ("path", path.clone()),
            Self::Location(Location { path, .. }) => ("path_start", path.clone()),
            Self::Text(text, ..) => ("text", text.clone()),
        }
    }
}

/// The id in "… Request id: 5f3a.", or the address in "IP: 192.0.2.1,". Any other text stays as it is.
fn without_label(text: &str) -> &str {
    const LABEL: &str = "request id";
    const PUNCTUATION: [char; 9] = ['.', ',', ';', '"', '\'', '`', '(', ')', '?'];
    let after_label = text.to_ascii_lowercase().rfind(LABEL).map(|at| text[at + LABEL.len()..].trim_start_matches(':'));
    if let Some(id) = after_label.and_then(|rest| rest.split_whitespace().next()) {
        return id.trim_matches(PUNCTUATION);
    }
    let last_word = text.split_whitespace().last().unwrap_or_default().trim_matches(PUNCTUATION);
    // A page in another language has another label.
    let is_id = last_word.len() == 16 && last_word.bytes().all(|byte| byte.is_ascii_hexdigit());
    if is_id || last_word.parse::<IpAddr>().is_ok() { last_word } else { text }
}

impl Location {
    fn new(host: Option<&str>, path: &str) -> Self {
        let start = path.strip_suffix('*');
        let path = normal_path(start.unwrap_or(path)).into();
        Self { host: host.map(|host| bare_host(host).into()), path, is_start: start.is_some() }
    }

    fn of_url(text: &str) -> Option<Self> {
        let url = url::Url::parse(text).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
        // A site's address alone means the whole site.
        Some(Self::new(Some(url.host_str()?), if url.path() == "/" { "*" } else { url.path() }))
    }

    fn fits(&self, event: &Event<'_>) -> bool {
        let is_on_host = match (&self.host, &event.host) {
            (Some(wanted), Some(host)) => bare_host(host).eq_ignore_ascii_case(wanted),
            // Many logs have no host, which then cannot rule a path out.
            (Some(_), None) => !self.path.is_empty(),
            (None, _) => true,
        };
        is_on_host && {
            let path = normal_path(event.path.as_deref().unwrap_or_default());
            if self.is_start { path.starts_with(&self.path) } else { path == self.path }
        }
    }

    /// ClickHouse cannot resolve dot segments, so it hands over all paths that have one.
    fn sql(&self) -> String {
        let plain = r"decodeURLComponent(replaceRegexpAll(ifNull(path, ''), '[/\\\\]+', '/'))";
        let compare = if self.is_start { "startsWith" } else { "equals" };
        format!(
            "({compare}({plain}, decodeURLComponent({{a:String}})) OR match({plain}, '/[.][.]{{0,1}}(/|$)'))
             AND (host IS NULL OR startsWith(lower(host), {{b:String}}))"
        )
    }

    fn values(&self) -> Vec<String> {
        vec![self.path.clone(), self.host.clone().unwrap_or_default()]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_term_fits_what_its_writer_meant() {
        let mut event = Event::without_ja4(Some("Googlebot/2.1 (+http://www.google.com/bot.html)".into()));
        event.ip = "192.0.2.0".parse().ok();
        event.host = Some("Shop.example:8443".into());
        event.path = Some("//th%c3%a9/./vert".into());
        event.request_id = Some("0123abcd".into());
        for (text, is_anonymized, fits) in [
            ("/thé/vert", false, true),
            ("//th%C3%A9/*", false, true),
            ("/thé", false, false),
            ("https://shop.example/thé/vert?size=2", false, true),
            ("https://blog.example/thé/vert", false, false),
            ("shop.example/thé/vert", false, true),
            ("blog.example/thé/vert", false, false),
            ("https://shop.example", false, true),
            ("https://blog.example/", false, false),
            ("google.com/bot", false, true),
            ("You were blocked. Request id: 0123ABCD. Why?", false, true),
            ("Request id 0123abcd", false, true),
            ("IP: 192.0.2.0,", false, true),
            ("192.0.2.77", true, true),
            ("192.0.2.77", false, false),
            ("192.0.3.77", true, false),
        ] {
            assert_eq!(SearchTerm::parse(text, is_anonymized).unwrap().fits(&event), fits, "{text}");
        }
    }
}
