//! What each browser engine's connections are like.

use std::sync::LazyLock;

use memchr::memmem;
use serde::Deserialize;
use whorl_agents::Family;
use whorl_schemas::Ja4;

pub(crate) static BROWSERS: LazyLock<Browsers> =
    LazyLock::new(|| toml::from_str(include_str!("../data/browsers.toml")).expect("the tests load it"));

#[derive(Deserialize)]
pub(crate) struct Browsers {
    libraries: Vec<String>,
    chromium: Engine,
    gecko: Engine,
    webkit: Engine,
}

#[derive(Deserialize)]
pub(crate) struct Engine {
    versions: [u32; 2],
    ciphers: Vec<String>,
    quic_ciphers: Vec<String>,
    min_extensions: u8,
    /// Over TCP.
    grease: Option<bool>,
    pub(crate) pseudo_headers: Vec<String>,
    pub(crate) client_hints: bool,
}

/// The engine that an agent claims.
#[derive(Clone, Copy)]
pub(crate) struct Claim {
    pub(crate) engine: &'static Engine,
    version: Option<u32>,
}

impl Claim {
    /// `None` for a browser of which nothing is known.
    pub(crate) fn of(ua: &str, family: Family) -> Option<Self> {
        let browsers: &'static Browsers = &BROWSERS;
        let after = |mark: &str| memmem::rfind(ua.as_bytes(), mark.as_bytes()).map(|at| &ua[at + mark.len()..]);
        let number = |text: &str| text.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok();
        let (engine, version) = if ua.contains("like Mac OS X") || family == Family::Safari || ua.contains("iOS/") {
            (&browsers.webkit, after("Version/").or_else(|| after(" OS ")))
        } else if family == Family::Other || ua.contains("Edge/") {
            // Small browsers change their engine's settings, and the first Edge had Windows' own.
            return None;
        } else if let Some(version) = after("Chrome/") {
            (&browsers.chromium, Some(version))
        } else {
            (&browsers.gecko, Some(after("Firefox/")?))
        };
        Some(Self { engine, version: version.and_then(number) })
    }

    pub(crate) fn is_older_than_known(self) -> bool {
        self.version.is_some_and(|version| version < self.engine.versions[0])
    }

    pub(crate) fn is_newer_than_known(self) -> bool {
        self.version > Some(self.engine.versions[1])
    }
}

/// What all of one browser's handshakes have in common: its engine's name, or else the hash of its ciphers.
pub fn handshake_family(ja4: Ja4) -> [u8; 12] {
    let handshake = Handshake::new(ja4, None);
    let engines = [
        (&BROWSERS.chromium, b"chromium    "),
        (&BROWSERS.gecko, b"gecko       "),
        (&BROWSERS.webkit, b"webkit      "),
    ];
    let engine = engines.into_iter().find(|(engine, _)| handshake.has_ciphers_among(&engine.ciphers));
    engine.map_or_else(|| std::array::from_fn(|index| handshake.text[11 + index]), |(_, name)| *name)
}

/// A JA4's parts, and whether its hello had GREASE.
#[derive(Clone, Copy)]
pub(crate) struct Handshake {
    text: [u8; 36],
    grease: Option<bool>,
}

impl Handshake {
    pub(crate) fn new(ja4: Ja4, grease: Option<bool>) -> Self {
        Self { text: ja4.to_ascii(), grease }
    }

    pub(crate) fn part(&self, range: std::ops::Range<usize>) -> &str {
        str::from_utf8(&self.text[range]).unwrap_or_default()
    }

    fn has_ciphers_among(&self, hashes: &[String]) -> bool {
        hashes.iter().any(|hash| *hash.as_bytes() == self.text[11..23])
    }

    fn number(&self, at: usize) -> u8 {
        (self.text[at] - b'0') * 10 + (self.text[at + 1] - b'0')
    }

    fn is_quic(&self) -> bool {
        self.text[0] == b'q'
    }

    pub(crate) fn is_tls13(&self) -> bool {
        self.text[1..3] == *b"13"
    }

    pub(crate) fn is_librarys(&self) -> bool {
        self.has_ciphers_among(&BROWSERS.libraries)
    }

    /// All but the ciphers.
    fn has_shape_of(&self, engine: &Engine) -> bool {
        let extensions = self.number(6) + u8::from(self.text[3] == b'i');
        let has_its_grease = self.grease.zip(engine.grease).is_none_or(|(has, should)| has == should);
        self.is_tls13() && (self.is_quic() || extensions >= engine.min_extensions && has_its_grease)
    }

    pub(crate) fn is_made_by(&self, engine: &Engine) -> bool {
        self.has_ciphers_among(if self.is_quic() { &engine.quic_ciphers } else { &engine.ciphers })
            && self.has_shape_of(engine)
    }

    pub(crate) fn is_any_browsers(&self) -> bool {
        [&BROWSERS.chromium, &BROWSERS.gecko, &BROWSERS.webkit].into_iter().any(|engine| self.is_made_by(engine))
    }

    /// Whether `engine` might make it once it has added or dropped a few ciphers.
    pub(crate) fn could_be_next_of(&self, engine: &Engine) -> bool {
        let usual_ciphers = if self.is_quic() { 2..=5 } else { 8..=24 };
        self.has_shape_of(engine)
            && usual_ciphers.contains(&self.number(4))
            && self.number(6) >= 10
            && matches!(self.part(8..10), "h1" | "h2" | "h3")
            && !self.is_librarys()
            && !self.is_any_browsers()
    }
}
