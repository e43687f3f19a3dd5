//! What a verdict can say.

macro_rules! findings {
    ($($variant:ident $id:expr, $score:expr, $sentence:literal;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub(crate) enum Finding { $($variant,)* }

        impl Finding {
            const ALL: &[(Self, Option<u32>, Option<u8>, &str)] = &[$((Self::$variant, $id, $score, $sentence),)*];
        }
    };
}

// Those with an id are detections, and give the score beside it. Rules name the ids, so none may ever change.
findings! {
    Tool Some(1), Some(1), "The agent names a tool or an HTTP library.";
    Crawler Some(2), Some(1), "The agent names a crawler.";
    NoAgent Some(3), Some(1), "The client sent no agent.";
    Impostor Some(4), Some(1), "The agent names a known bot, but the address is not one of that bot's.";
    Headers Some(5), Some(10), "The agent claims a browser that does not send these headers.";
    Http2 Some(6), Some(10), "The agent claims a browser that does not open HTTP/2 in this way.";
    Handshake Some(7), Some(15), "The agent claims a browser that does not make this TLS handshake. A proxy that inspects TLS can cause that.";
    UnknownAgent Some(8), Some(20), "The agent names no browser and no device. It may be a script, a service or a person's app.";
    AppHandshake Some(9), Some(15), "The agent claims a phone's app, but the TLS handshake is a general HTTP library's. An app that brings its own library, or a proxy that inspects TLS, can cause that.";
    Signed Some(10), Some(1), "The request has a valid signature of a known bot.";
    Quic Some(11), Some(15), "The agent claims a browser that does not open QUIC with these limits. A proxy that inspects QUIC can cause that.";
    Http3 Some(12), Some(15), "The agent claims a browser that does not open HTTP/3 with these settings.";
    Verified None, None, "The address is one of that bot's.";
    Unchecked None, None, "Whether the address is one of that bot's could not be checked.";
    SignatureMalformed None, None, "The request's signature cannot be read, or lacks a parameter that Web Bot Auth requires.";
    SignatureScope None, None, "The request's signature is not tagged web-bot-auth, or does not cover the authority and its Signature-Agent.";
    SignatureUnknown None, None, "The request's signature is by a key that no listed directory has for that agent.";
    SignatureOutOfDate None, None, "The request's signature, or its key, has expired or is not valid yet.";
    SignatureMismatch None, None, "The signature does not match this request. It may have been made for another host.";
    SignatureReplayed None, None, "The request's signature has been used before.";
    NewRelease None, None, "The handshake is not known for this browser, but looks like that of a new release.";
    GreasedJa4 None, None, "Whatever computed this JA4 hashed a GREASE value, as Envoy does. That splits one Chromium into up to 16 fingerprints.";
    ModelSuspects None, None, "The model finds its behaviour like that of bots.";
    TooLittle None, None, "The model suspects it, but has seen too few of its requests to say so.";
    NoEvidence None, None, "Nothing is known of this client yet, so its score does not say that it is a person.";
    NoJa4 None, None, "There is no JA4, so the agent's claim could not be checked against a handshake.";
    NoSnapshot None, None, "There is no snapshot, so nothing is known of its behaviour.";
    StaleSnapshot None, None, "The snapshot is too old, and was not used.";
    Unseen None, None, "The fingerprint was not seen in the last hour.";
}

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Findings(u32);

const _: () = assert!(Finding::ALL.len() <= Findings::MAX_DETECTIONS, "a finding has no bit; widen `Findings`");

impl Findings {
    /// Each finding has one bit.
    pub(crate) const MAX_DETECTIONS: usize = u32::BITS as usize;

    pub(crate) fn add(&mut self, finding: Finding) {
        self.add_if(true, finding);
    }

    pub(crate) fn add_if(&mut self, holds: bool, finding: Finding) {
        self.0 |= u32::from(holds) << finding as u32;
    }

    pub(crate) fn has(self, finding: Finding) -> bool {
        self.0 >> finding as u32 & 1 == 1
    }

    fn rows(self) -> impl Iterator<Item = &'static (Finding, Option<u32>, Option<u8>, &'static str)> + Clone {
        Finding::ALL.iter().filter(move |row| self.has(row.0))
    }

    pub(crate) fn ids(self) -> impl Iterator<Item = u32> + Clone {
        self.rows().filter_map(|row| row.1)
    }

    pub(crate) fn sentences(self) -> impl Iterator<Item = &'static str> + Clone {
        // Where a signature verified the bot, its address was not looked at.
        self.rows().filter(move |row| row.0 != Finding::Verified || !self.has(Finding::Signed)).map(|row| row.3)
    }

    /// `None` with no detection. Two contradictions weigh more than one, and are still not certain.
    pub(crate) fn score(self) -> Option<u8> {
        let scores = self.rows().filter_map(|row| row.2);
        scores.clone().min().map(|lowest| if lowest > 1 && scores.count() > 1 { 2 } else { lowest })
    }
}

/// What the detection with this id means.
pub fn detection_sentence(id: u32) -> Option<&'static str> {
    Finding::ALL.iter().find(|row| row.1 == Some(id)).map(|row| row.3)
}
