//! From a path, host, address, agent or request id to the fingerprints behind it.

use std::cmp::Reverse;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use aho_corasick::AhoCorasick;
use axum::Json;
use axum::extract::State;
use ipnet::IpNet;
use serde::Serialize;
use whorl_schemas::{Event, Ja4, Signals};
use whorl_service::api::{ApiError, Parameters};

use crate::Dashboard;
use crate::history::Range;
use crate::samples::{self, Part};

/// An event's texts are no longer.
const MAX_BYTES: usize = 4096;
const FINGERPRINTS: usize = 50;
const EXAMPLES: usize = 20;

/// What an operator searches for.
pub(crate) enum SearchTerm {
    Ja4(Ja4),
    Network(IpNet),
    Asn(u32),
    Path(String),
    PathStart(String),
    /// A host, a request id, or a part of an agent.
    Text(String, AhoCorasick),
}

impl SearchTerm {
    fn parse(text: &str) -> Result<Self, String> {
        if text.is_empty() || text.len() > MAX_BYTES {
            return Err(format!("expected a path, host, address, agent or request id of 1 to {MAX_BYTES} bytes"));
        }
        let bare = text.trim_matches(['[', ']']).parse::<IpAddr>();
        let address = bare.or_else(|_| text.parse::<SocketAddr>().map(|socket| socket.ip()));
        let has_host = text
            .split_once('/')
            .is_some_and(|(host, _)| host.contains('.') && host.ends_with(char::is_alphabetic) && !host.contains(' '));
        let with_scheme = if has_host { format!("https://{text}") } else { text.into() };
        let url = url::Url::parse(&with_scheme).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        // A site's address alone means the site.
        let text = url
            .as_ref()
            .map_or(text, |url| if url.path() == "/" { url.host_str().unwrap_or(text) } else { url.path() });
        Ok(if let Ok(ja4) = Ja4::parse_or_stand_in(text).or_else(|_| text.to_ascii_lowercase().parse()) {
            Self::Ja4(ja4)
        } else if let Ok(network) = address.map(|ip| ip.to_canonical().into()).or_else(|_| text.parse::<IpNet>()) {
            Self::Network(network.trunc())
        } else if let Some(asn) = text.to_ascii_uppercase().strip_prefix("AS").and_then(|number| number.parse().ok()) {
            Self::Asn(asn)
        } else if text.starts_with('/') {
            let path = text.split(['?', '#']).next().unwrap_or(text);
            path.strip_suffix('*').map_or_else(|| Self::Path(path.into()), |start| Self::PathStart(start.into()))
        } else {
            let finder = AhoCorasick::builder().ascii_case_insensitive(true).build([text]);
            Self::Text(text.into(), finder.map_err(|error| error.to_string())?)
        })
    }

    pub(crate) fn fits(&self, event: &Event<'_>) -> bool {
        match self {
            Self::Ja4(ja4) => event.ja4 == *ja4,
            Self::Network(network) => event.ip.is_some_and(|ip| network.contains(&ip)),
            Self::Asn(asn) => event.asn == Some(*asn),
            Self::Path(path) => event.path.as_deref() == Some(path),
            Self::PathStart(start) => event.path.as_ref().is_some_and(|path| path.starts_with(start)),
            Self::Text(text, finder) => {
                let is_host = |host: &str| host.eq_ignore_ascii_case(text);
                event.request_id.as_deref() == Some(text)
                    || event
                        .host
                        .as_deref()
                        .is_some_and(|host| is_host(host) || host.split(':').next().is_some_and(is_host))
                    || event.ua.as_deref().is_some_and(|ua| finder.is_match(ua))
            }
        }
    }

    /// [`Self::fits`] for ClickHouse, and the value to bind.
    pub(crate) fn sql(&self) -> (&'static str, String) {
        match self {
            Self::Ja4(ja4) => ("key = {value:String}", ja4.to_string()),
            Self::Network(it) => {
                ("ip IS NOT NULL AND isIPAddressInRange(ifNull(ip, '::'), {value:String})", it.to_string())
            }
            Self::Asn(asn) => ("asn = toUInt32({value:String})", asn.to_string()),
            Self::Path(path) => ("path = {value:String}", path.clone()),
            Self::PathStart(start) => ("startsWith(path, {value:String})", start.clone()),
            Self::Text(text, _) => (
                "request_id = {value:String} OR positionCaseInsensitive(ua, {value:String}) > 0
                 OR lower(host) = lower({value:String}) OR startsWith(lower(host), concat(lower({value:String}), ':'))",
                text.clone(),
            ),
        }
    }

    fn kind(&self) -> &'static str {
        match self {
            Self::Ja4(_) => "ja4",
            Self::Network(network) if network.prefix_len() == network.max_prefix_len() => "address",
            Self::Network(_) | Self::Asn(_) => "network",
            Self::Path(_) => "path",
            Self::PathStart(_) => "path_start",
            Self::Text(..) => "text",
        }
    }
}

#[derive(Serialize)]
pub(crate) struct Found {
    kind: &'static str,
    /// As it was understood.
    value: String,
    range: &'static str,
    notice: Option<String>,
    requests: f64,
    total: usize,
    fingerprints: Vec<Behind>,
    /// The newest.
    examples: Vec<Example>,
}

#[derive(Serialize)]
struct Example {
    /// Its JA4, or the stand-in.
    key: Ja4,
    event: Event<'static>,
}

#[derive(Serialize)]
struct Behind {
    part: Part<Ja4>,
    /// `None` if it was not seen in the last hour.
    signals: Option<Signals>,
}

pub(crate) async fn search(
    State(dashboard): State<Arc<Dashboard>>,
    query: Parameters,
) -> Result<Json<Found>, ApiError> {
    let term = SearchTerm::parse(query.text("q").unwrap_or_default().trim())
        .map_err(|cause| ApiError::parameter("q", cause))?;
    let range = Range::of(&query)?;
    let newest = dashboard.newest()?;
    let kind = term.kind();
    let (_, value) = term.sql();
    let (mut samples, older) = samples::matching(&dashboard, Arc::new(term), range).await?;
    let summarise = move |_: &Dashboard| {
        samples.extend(older.rows);
        let parts = samples::by(&samples, |event| Some(event.ja4));
        let requests = samples::requests(&samples);
        let behind = |part: &Part<Ja4>| Behind { part: *part, signals: newest.snapshot.get(&part.value) };
        samples.sort_by_cached_key(|(event, _)| Reverse(event.ts));
        Json(Found {
            kind,
            value,
            range: older.range.name,
            notice: older.notice,
            requests,
            total: parts.len(),
            fingerprints: parts.iter().take(FINGERPRINTS).map(behind).collect(),
            examples: samples
                .iter()
                .take(EXAMPLES)
                .map(|(event, _)| Example { key: event.ja4, event: Event::clone(event) })
                .collect(),
        })
    };
    dashboard.blocking(summarise).await
}
