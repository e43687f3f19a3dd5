//! What one browser engine's connections are like, and which engine an agent claims.

use std::collections::BTreeSet;

use memchr::memmem;
use serde::Deserialize;
use whorl_agents::Family;

use super::Browsers;
use super::handshake::{Handshake, Hash};
use super::hellos::Exact;

/// No release from before TLS 1.3 that is described here offers more.
const MAX_OLD_CIPHERS: u8 = 20;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Engine {
    pub(super) versions: Option<[u32; 2]>,
    pub(super) ciphers: BTreeSet<Hash>,
    quic_ciphers: BTreeSet<Hash>,
    pub(super) exact: Exact,
    pub(super) min_extensions: Option<u8>,
    /// Over TCP.
    pub(super) may_lack_grease: bool,
    pub(crate) pseudo_headers: BTreeSet<String>,
    pub(crate) client_hints: bool,
    before_tls13: Option<OldReleases>,
}

/// Those from `since` to the first of `versions`.
#[derive(Clone, Copy, Deserialize)]
#[serde(deny_unknown_fields)]
struct OldReleases {
    since: u32,
    min_extensions: u8,
}

impl Engine {
    pub(super) fn add(&mut self, more: &Self) {
        let versions = self.versions.into_iter().chain(more.versions);
        self.versions = versions.reduce(|ours, theirs| [ours[0].min(theirs[0]), ours[1].max(theirs[1])]);
        self.ciphers.extend(&more.ciphers);
        self.quic_ciphers.extend(&more.quic_ciphers);
        self.exact.add(&more.exact);
        self.min_extensions = self.min_extensions.into_iter().chain(more.min_extensions).min();
        self.may_lack_grease |= more.may_lack_grease;
        self.pseudo_headers.extend(more.pseudo_headers.iter().cloned());
        self.client_hints |= more.client_hints;
        self.before_tls13 = more.before_tls13.or(self.before_tls13);
    }

    fn allows_grease_of(&self, handshake: &Handshake) -> bool {
        self.may_lack_grease || handshake.grease != Some(false)
    }

    /// All but the hashes.
    fn has_shape_of(&self, handshake: &Handshake) -> bool {
        let fits_tcp = Some(handshake.extension_count()) >= self.min_extensions && self.allows_grease_of(handshake);
        handshake.is_tls13() && (handshake.is_quic() || fits_tcp)
    }

    pub(crate) fn makes(&self, handshake: &Handshake) -> bool {
        let ciphers = if handshake.is_quic() { &self.quic_ciphers } else { &self.ciphers };
        self.has_shape_of(handshake)
            && (ciphers.contains(&handshake.ciphers()) || self.exact.has(handshake.ciphers(), handshake.extensions()))
    }

    /// Whether it might make the handshake once it has added or dropped a few ciphers.
    pub(super) fn might_come_to_make(&self, handshake: &Handshake) -> bool {
        let usual_ciphers = if handshake.is_quic() { 2..=5 } else { 8..=24 };
        self.has_shape_of(handshake)
            && usual_ciphers.contains(&handshake.cipher_count())
            && handshake.extension_count() >= 10
            && handshake.offers_http()
    }
}

/// The engine that an agent claims.
#[derive(Clone, Copy)]
pub(crate) struct Claim<'a> {
    /// Its key in the file.
    pub(super) name: &'static str,
    pub(crate) engine: &'a Engine,
    pub(super) version: Option<u32>,
}

impl<'a> Claim<'a> {
    /// `None` for a browser of another engine, or of which nothing is known.
    pub(crate) fn of(browsers: &'a Browsers, ua: &str, family: Family) -> Option<Self> {
        let [chromium, gecko, webkit] = browsers.engines();
        let after = |mark: &str| memmem::rfind(ua.as_bytes(), mark.as_bytes()).map(|at| &ua[at + mark.len()..]);
        let number = |text: &str| text.split(|letter: char| !letter.is_ascii_digit()).next()?.parse().ok();
        let ((name, engine), version) =
            if ua.contains("like Mac OS X") || family == Family::Safari || ua.contains("iOS/") {
                (webkit, after("Version/").or_else(|| after(" OS ")))
            } else if family == Family::Other || ua.contains("Edge/") {
                // Small browsers change their engine's settings, and the first Edge had Windows' own.
                return None;
            } else if let Some(version) = after("Chrome/") {
                (chromium, Some(version))
            } else {
                (gecko, Some(after("Firefox/")?))
            };
        Some(Self { name, engine, version: version.and_then(number) })
    }

    pub(crate) fn is_older_than_known(self) -> bool {
        self.version.zip(self.engine.versions).is_some_and(|(version, [oldest, _])| version < oldest)
    }

    pub(crate) fn is_newer_than_known(self) -> bool {
        self.version > self.engine.versions.map(|[_, newest]| newest)
    }

    /// Whether this is a release from before TLS 1.3, and the handshake could be its own. Little is known of the oldest.
    pub(crate) fn is_old_and_fits(self, handshake: &Handshake) -> bool {
        let described = self.engine.before_tls13.filter(|old| self.version >= Some(old.since));
        let fits = |old: OldReleases| {
            handshake.extension_count() >= old.min_extensions
                && handshake.cipher_count() <= MAX_OLD_CIPHERS
                && self.engine.allows_grease_of(handshake)
        };
        self.is_older_than_known() && !handshake.is_tls13() && described.is_none_or(fits)
    }
}
