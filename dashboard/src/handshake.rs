//! What a JA4 says about its handshake.

use serde::Serialize;
use whorl_schemas::Ja4;

/// Cipher hashes, which stay the same through resumption, WebSockets and many releases.
const BROWSER_CIPHERS: [(&str, &str); 5] = [
    ("8daaf6152771", "Chrome or Edge"),
    ("5b57614c22b0", "Firefox"),
    ("86a278354501", "Firefox"),
    ("a09f3c656075", "Safari"),
    ("55b375c5d22e", "a browser over QUIC"),
];

#[derive(Clone, Copy)]
pub(crate) struct Handshake([u8; 36]);

/// A piece of a JA4, and what it means.
#[derive(Serialize)]
pub(crate) struct Piece {
    text: String,
    meaning: String,
}

impl Handshake {
    pub(crate) fn of(ja4: Ja4) -> Self {
        Self(ja4.to_ascii())
    }

    fn text(&self, range: std::ops::Range<usize>) -> &str {
        str::from_utf8(&self.0[range]).unwrap_or_default()
    }

    /// Every current browser does, except for a WebSocket.
    pub(crate) fn offers_h2_or_h3(&self) -> bool {
        matches!(self.text(8..10), "h2" | "h3")
    }

    /// The browsers that offer these ciphers.
    pub(crate) fn browsers(&self) -> Option<&'static str> {
        // The last is the three ciphers of TLS 1.3, which over TCP only libraries offer alone.
        let is_plausible = |hash: &str| (hash == BROWSER_CIPHERS[4].0) == (self.0[0] == b'q');
        BROWSER_CIPHERS.iter().find(|(hash, _)| *hash == self.text(11..23) && is_plausible(hash)).map(|it| it.1)
    }

    pub(crate) fn pieces(&self) -> Vec<Piece> {
        let count = |digits: &str, what: &str| match digits.parse().unwrap_or(0) {
            1 => format!("1 {what}"),
            99 => format!("99 or more {what}s"),
            count => format!("{count} {what}s"),
        };
        let piece = |range: std::ops::Range<usize>| {
            let text = self.text(range.clone());
            let meaning = match (range.start, text) {
                (0, "t") => "TLS over TCP".into(),
                (0, "q") => "QUIC".into(),
                (0, _) => "DTLS".into(),
                (1, "00") => "An unknown version".into(),
                (1, "d1") => "Up to DTLS 1.0".into(),
                (1, _) => match text.split_at(1) {
                    ("s", version) => format!("Up to SSL {version}"),
                    ("d", minor) => format!("Up to DTLS 1.{minor}"),
                    (_, minor) => format!("Up to TLS 1.{minor}"),
                },
                (3, "d") => "Names the host that it wants (SNI)".into(),
                (3, _) => "Names no host, as when connecting to a bare address".into(),
                (4, _) => count(text, "cipher"),
                (6, _) => count(text, "extension"),
                (8, "h1") => "Asks for HTTP/1.1 first".into(),
                (8, "h2" | "h3") => format!("Asks for HTTP/{} first", &text[1..]),
                (8, "00") => "Asks for no protocol (no ALPN)".into(),
                (8, _) => "The first and last character of the protocol that it asks for first".into(),
                (11, _) => {
                    self.browsers().map_or("Which ciphers".into(), |who| format!("Which ciphers: those of {who}"))
                }
                _ => "Which extensions and signature algorithms".into(),
            };
            Piece { text: text.into(), meaning }
        };
        [0..1, 1..3, 3..4, 4..6, 6..8, 8..10, 11..23, 24..36].map(piece).into()
    }
}

/// Siblings offer the same ciphers, so one program may well make them all. Those of a stand-in have its agent.
pub(crate) fn are_siblings(a: Ja4, b: Ja4) -> bool {
    a != b && a.to_packed()[10..16] == b.to_packed()[10..16]
}
