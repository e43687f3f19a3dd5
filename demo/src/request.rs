//! One simulated request, and its form as an event.

use serde::Serialize;

/// One request. It serializes as one event, with the unknown fields left out.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Request {
    /// Unix seconds.
    pub ts: i64,
    /// The client's fingerprint, in lower case.
    pub ja4: String,
    /// The client's address.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ip: Option<String>,
    /// The User-Agent; empty when the client sent none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ua: Option<String>,
    /// The path. The demo leaves no query or fragment on it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<String>,
    /// The HTTP version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol: Option<String>,
    /// The HTTP method.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub method: Option<String>,
    /// The response's status.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<u16>,
    /// Whether the response could be cached.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cacheable: Option<bool>,
    /// Whether a heuristic flagged the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub heuristic: Option<bool>,
    /// How many requests this one stands for; 1 when absent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub weight: Option<u32>,
    /// The host that was asked for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub host: Option<String>,
    /// The edge that served the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub edge: Option<String>,
    /// The edge's id for the request.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub request_id: Option<String>,
    /// The client's autonomous system.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub asn: Option<u32>,
    /// The client's country, as two capital letters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub country: Option<String>,
    /// Whether `ua` claims to be a browser, truthfully or not; `None` when `ua` is. Not part of the event.
    #[serde(skip)]
    pub is_browser: Option<bool>,
    /// Who really sent the request. Not part of the event.
    #[serde(skip)]
    pub actor: Actor,
}

/// Who is behind a request.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Actor {
    /// Someone using a browser.
    Person,
    /// A search or AI crawler that names itself.
    Crawler,
    /// A script that copies the catalogue and claims to be Chrome.
    Scraper,
    /// A credential stuffer with Chrome's handshake and agent.
    Stuffer,
    /// One of thousands of home addresses that each fetch a page or two, with Chrome's handshake and agent.
    Swarm,
    /// A monitor, a command-line tool or an HTTP library that names itself.
    Tool,
    /// A client with a rare fingerprint.
    Tail,
}

impl Request {
    /// A request of which only the time and the fingerprint are known.
    pub fn new(ts: i64, ja4: impl Into<String>, actor: Actor) -> Self {
        Self {
            ts,
            ja4: ja4.into(),
            ip: None,
            ua: None,
            path: None,
            protocol: None,
            method: None,
            status: None,
            cacheable: None,
            heuristic: None,
            weight: None,
            host: None,
            edge: None,
            request_id: None,
            asn: None,
            country: None,
            is_browser: None,
            actor,
        }
    }

    /// How long the shop takes to answer it. `None` if it did not get there.
    pub fn origin_ms(&self) -> Option<u32> {
        let path = self.path.as_deref().filter(|_| self.status.is_some())?;
        let usual = match path.split('/').nth(1).unwrap_or_default() {
            _ if self.cacheable == Some(true) => 2,
            "browse" | "search" => 380,
            "login" => 140,
            "api" | "health" | "chat" => 12,
            _ => 55,
        };
        Some(usual + usual * (self.ts % 7) as u32 / 20)
    }

    /// Appends the event as JSON, and a newline.
    pub fn write_line(&self, out: &mut Vec<u8>) {
        serde_json::to_writer(&mut *out, self).expect("strings and integers always serialize into memory");
        out.push(b'\n');
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_holds_neither_unknown_fields_nor_labels() {
        let request = Request {
            ua: Some("a \"b\"\n".into()),
            cacheable: Some(false),
            is_browser: Some(false),
            ..Request::new(7, "x", Actor::Tool)
        };
        let mut out = b"before\n".to_vec();
        request.write_line(&mut out);
        let line = r#"{"ts":7,"ja4":"x","ua":"a \"b\"\n","cacheable":false}"#;
        assert_eq!(String::from_utf8(out).unwrap(), format!("before\n{line}\n"));
    }
}
