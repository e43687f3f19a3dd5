//! Which handshakes browsers, phones and HTTP libraries make.

mod engine;
mod handshake;
mod hellos;
mod quic;
mod renewal;

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use serde::Deserialize;
use whorl_agents::{Agent, classify};
use whorl_schemas::{Ja4, Request};
use whorl_snapshot::Snapshot;

pub(crate) use self::engine::{Claim, Engine};
pub(crate) use self::handshake::Handshake;
use self::handshake::Hash;
use self::hellos::{Exact, Greased};
pub use self::renewal::{Visit, renew};

/// No phone's own TLS offers more.
const MAX_PHONE_CIPHERS: u8 = 27;

pub(crate) static BUILT_IN: LazyLock<Arc<Browsers>> =
    LazyLock::new(|| Arc::new(Browsers::parse(Browsers::BUILT_IN_FILE.as_bytes()).expect("the tests load it")));

/// A file of browsers, or several added up.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Browsers {
    libraries: BTreeSet<Hash>,
    windows: BTreeSet<Hash>,
    gnutls: BTreeSet<Hash>,
    android: Exact,
    greased: Greased,
    chromium: Engine,
    gecko: Engine,
    webkit: Engine,
}

impl Browsers {
    pub const BUILT_IN_FILE: &str = include_str!("../../data/browsers.toml");
    /// It shares a record of the hub's with the rules.
    pub const MAX_FILE_BYTES: usize = 64 << 10;

    pub fn parse(file: &[u8]) -> Result<Self, String> {
        let browsers: Self = toml::from_str(&Self::text_of(file)?).map_err(|error| error.to_string())?;
        for (name, engine) in browsers.engines() {
            if let Some([oldest, newest]) = engine.versions.filter(|[oldest, newest]| oldest > newest) {
                return Err(format!("{name}.versions runs from {oldest} back to {newest}; put the oldest first"));
            }
        }
        Ok(browsers)
    }

    /// A byte order mark says if the file is not in UTF-8.
    pub fn text_of(file: &[u8]) -> Result<String, String> {
        if file.len() > Self::MAX_FILE_BYTES {
            return Err(format!("it is past the limit of {} bytes", Self::MAX_FILE_BYTES));
        }
        Ok(encoding_rs::UTF_8.decode(file).0.into())
    }

    /// All that either knows.
    pub(crate) fn with(&self, more: &Self) -> Self {
        let mut all = self.clone();
        all.libraries.extend(&more.libraries);
        all.windows.extend(&more.windows);
        all.gnutls.extend(&more.gnutls);
        all.android.add(&more.android);
        all.greased.add(&more.greased);
        all.chromium.add(&more.chromium);
        all.gecko.add(&more.gecko);
        all.webkit.add(&more.webkit);
        all
    }

    fn engines(&self) -> [(&'static str, &Engine); 3] {
        [("chromium", &self.chromium), ("gecko", &self.gecko), ("webkit", &self.webkit)]
    }

    /// The request's, as it would be if no GREASE had been hashed.
    pub(crate) fn handshake_of(&self, request: &Request<'_>) -> Option<Handshake> {
        request.ja4.map(|ja4| Handshake::new(self.without_grease(ja4), request.grease))
    }

    pub(crate) fn is_any_browsers(&self, ja4: Ja4) -> bool {
        self.has_engine_that_makes(&Handshake::new(self.without_grease(ja4), None))
    }

    fn has_engine_that_makes(&self, handshake: &Handshake) -> bool {
        self.engines().iter().any(|(_, engine)| engine.makes(handshake))
    }

    /// Whether it is that of Android's or Apple's own TLS.
    pub(crate) fn is_phones(&self, handshake: &Handshake) -> bool {
        // Over QUIC, libraries have Apple's ciphers too, but no GREASE.
        let may_be_apples = !handshake.is_quic() || handshake.grease == Some(true);
        self.android.has(handshake.ciphers(), handshake.extensions()) || may_be_apples && self.webkit.makes(handshake)
    }

    pub(crate) fn is_librarys(&self, handshake: &Handshake) -> bool {
        self.libraries.contains(&handshake.ciphers()) && !self.is_phones(handshake)
    }

    pub(crate) fn is_unlike_phones(&self, handshake: &Handshake) -> bool {
        self.is_librarys(handshake) || handshake.is_tls13() && handshake.cipher_count() > MAX_PHONE_CIPHERS
    }

    /// Whether Internet Explorer or the first Edge could make it. Before Windows 10, updates changed the ciphers often.
    pub(crate) fn could_be_windows(&self, handshake: &Handshake, is_windows_10: bool) -> bool {
        let is_unlisted_one = !handshake.is_tls13() && (handshake.offers_http() || !is_windows_10);
        self.windows.contains(&handshake.ciphers()) || is_unlisted_one && !self.is_librarys(handshake)
    }

    /// WebKitGTK, as in GNOME Web, claims Safari on X11. Wget has the same ciphers, and offers no protocol.
    pub(crate) fn is_webkitgtk(&self, ua: &str, handshake: &Handshake) -> bool {
        self.gnutls.contains(&handshake.ciphers()) && handshake.offers_http() && ua.contains("(X11;")
    }

    pub(crate) fn could_be_next_of(&self, engine: &Engine, handshake: &Handshake) -> bool {
        engine.might_come_to_make(handshake)
            && !self.libraries.contains(&handshake.ciphers())
            && !self.has_engine_that_makes(handshake)
    }

    /// Whether whatever computed it hashed a GREASE value.
    pub(crate) fn is_greased(&self, ja4: Ja4) -> bool {
        self.greased.correction(&Handshake::new(ja4, None)).is_some()
    }

    fn without_grease(&self, ja4: Ja4) -> Ja4 {
        let handshake = Handshake::new(ja4, None);
        self.greased.correction(&handshake).and_then(|right| handshake.with_extensions(right)).unwrap_or(ja4)
    }

    /// For a JA4 with hashed GREASE, the most networks that any of its forms has with this browser. One network makes
    /// many of the forms, so a sum would count it many times.
    pub(crate) fn networks_of_greased(
        &self,
        snapshot: &Snapshot,
        request: &Request<'_>,
        agent: Option<Agent>,
    ) -> Option<u32> {
        let handshake = Handshake::new(request.ja4?, None);
        let right = self.greased.correction(&handshake)?;
        let family = agent?.family()?;
        let forms = self.greased.wrong_forms_of(right)?.iter().chain([&right]);
        forms.filter_map(|&form| snapshot.networks_of((handshake.with_extensions(form)?, family as u8))).max()
    }
}

/// Whether the agent claims a browser, and the handshake is known to be another program's. Like [`handshake_family`],
/// it reads only the built-in file.
pub fn is_disguised(request: &Request<'_>) -> bool {
    let ua = request.ua.unwrap_or_default();
    let claim = classify(ua).family().and_then(|family| Claim::of(&BUILT_IN, ua, family));
    let Some((claim, handshake)) = claim.zip(BUILT_IN.handshake_of(request)) else { return false };
    if handshake.is_quic() {
        return request.quic.is_some_and(|signature| claim.is_contradicted_by_quic(signature));
    }
    let is_new_release = claim.is_newer_than_known() && BUILT_IN.could_be_next_of(claim.engine, &handshake);
    !(claim.engine.makes(&handshake) || is_new_release)
}

/// What all of one browser's handshakes have in common: its engine's name, or else the hash of its ciphers. Passes are
/// signed over it, so it reads only the built-in file, and a pass outlives a renewal.
pub fn handshake_family(ja4: Ja4) -> [u8; 12] {
    let ciphers = Handshake::new(ja4, None).ciphers();
    let engine = BUILT_IN.engines().into_iter().find(|(_, engine)| engine.ciphers.contains(&ciphers));
    engine.map_or(ciphers.0, |(name, _)| std::array::from_fn(|index| *name.as_bytes().get(index).unwrap_or(&b' ')))
}
