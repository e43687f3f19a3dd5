//! Signed tickets and passes. Edges need to share nothing but the secret.

use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use whorl_protect::ShownPass;
use whorl_rules::bare_host;
use whorl_schemas::{Level, Request, Timestamp};
use whorl_scorer::internal::{handshake_family, is_disguised};

use crate::arrival::Arrival;
use crate::cookies;

/// The longest that any rule accepts a pass for.
pub(crate) const PASS_LIFETIME: Duration = Duration::from_secs(86_400);
const MAX_TOKEN_BYTES: usize = 4096;

pub(crate) struct Signer {
    key: [u8; 32],
}

/// A challenge, as its page carries it to the solution.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Ticket {
    pub(crate) id: u64,
    pub(crate) issued_ms: u64,
    /// `None` in the queue, where there is only a wait.
    pub(crate) level: Option<Level>,
    pub(crate) subject: u64,
    /// Whether the request can be made again. One that cannot only earns the pass.
    pub(crate) returns: bool,
    pub(crate) is_framed: bool,
    /// The value of [`cookies::VISIT`].
    pub(crate) visit: u64,
    pub(crate) arrival: Arrival,
}

#[derive(Serialize, Deserialize)]
struct Pass {
    id: u64,
    level: Level,
    issued_ms: u64,
    since_ms: u64,
}

/// What is signed along with a token, so that neither kind can pass for the other. A new layout needs a new name.
#[derive(Clone, Copy)]
struct Purpose(&'static str);

/// What a token knows of the handshake that earned it. It ends the token's content, where edges that know nothing of
/// it pass over it.
#[derive(Clone, Copy)]
struct Maker {
    family: [u8; 12],
    /// The first letter of the JA4, or zero.
    transport: u8,
}

const TICKET: Purpose = Purpose("ticket 1");
const PASS: Purpose = Purpose("pass 1");

impl Signer {
    pub(crate) fn new(secret: &str) -> Self {
        Self { key: blake3::derive_key("whorl challenge 1", secret.as_bytes()) }
    }

    /// Tells secrets apart. It is too short to confirm a guess at one.
    pub(crate) fn id(&self) -> String {
        blake3::keyed_hash(&self.key, b"id").to_hex()[..4].into()
    }

    /// For QUIC's stateless resets. It outlasts a restart, as the secret does.
    pub(crate) fn reset_key(&self) -> [u8; 32] {
        blake3::derive_key("whorl stateless reset 1", &self.key)
    }

    pub(crate) fn seal_ticket(&self, ticket: &Ticket, request: &Request<'_>) -> String {
        self.seal(TICKET, ticket, request)
    }

    pub(crate) fn open_ticket(&self, text: &str, request: &Request<'_>) -> Option<Ticket> {
        self.open(TICKET, text, request)
    }

    pub(crate) fn seal_pass(&self, pass: ShownPass, request: &Request<'_>) -> String {
        let pass = Pass {
            id: pass.id,
            level: pass.level,
            issued_ms: pass.issued.as_millis(),
            since_ms: pass.since.as_millis(),
        };
        self.seal(PASS, &pass, request)
    }

    /// The newest of the request's passes that is this client's, and has not expired.
    pub(crate) fn pass_in(&self, request: &Request<'_>, now: Timestamp) -> Option<ShownPass> {
        let passes = cookies::passes(request).filter_map(|text| self.open::<Pass>(PASS, text, request));
        let pass = passes.max_by_key(|pass| pass.issued_ms)?;
        let issued = Timestamp::from_millis(pass.issued_ms);
        let since = Timestamp::from_millis(pass.since_ms);
        (now.since(issued) < PASS_LIFETIME).then_some(ShownPass { id: pass.id, level: pass.level, issued, since })
    }

    fn seal(&self, purpose: Purpose, value: &impl Serialize, request: &Request<'_>) -> String {
        let mut bytes = postcard::to_stdvec(value).expect("numbers and strings always serialize into memory");
        let maker = Maker::of(request);
        bytes.extend(maker.family);
        bytes.push(maker.transport);
        bytes.extend(self.signature(purpose, &bytes, request, maker.family).as_bytes());
        BASE64_URL_SAFE_NO_PAD.encode(bytes)
    }

    fn open<T: DeserializeOwned>(&self, purpose: Purpose, text: &str, request: &Request<'_>) -> Option<T> {
        let bytes = BASE64_URL_SAFE_NO_PAD.decode(Some(text).filter(|text| text.len() <= MAX_TOKEN_BYTES)?).ok()?;
        let (content, signature) = bytes.split_last_chunk::<32>()?;
        // This compares in constant time.
        let is_signed_for = |family| self.signature(purpose, content, request, family) == *signature;
        let shown_by = Maker::of(request);
        // One browser's handshakes in TCP and in QUIC have nothing in common but the agent that they fit.
        let has_crossed = |maker: Maker| {
            matches!([maker.transport, shown_by.transport], [b't', b'q'] | [b'q', b't'])
                && is_signed_for(maker.family)
                && !is_disguised(request)
        };
        let is_ours = is_signed_for(shown_by.family) || Maker::at_end_of(content).is_some_and(has_crossed);
        postcard::from_bytes(content).ok().filter(|_| is_ours)
    }

    /// Not over the address, which phones and relays change, nor over the whole JA4, of which one browser has several.
    fn signature(&self, purpose: Purpose, content: &[u8], request: &Request<'_>, family: [u8; 12]) -> blake3::Hash {
        let host = bare_host(request.host.unwrap_or_default()).to_ascii_lowercase();
        let site = cookies::registrable_domain(&host).unwrap_or(&host);
        let mut hasher = blake3::Hasher::new_keyed(&self.key);
        for part in [purpose.0.as_bytes(), site.as_bytes(), &family, request.ua.unwrap_or_default().as_bytes(), content]
        {
            hasher.update(&part.len().to_le_bytes()).update(part);
        }
        hasher.finalize()
    }
}

impl Maker {
    fn of(request: &Request<'_>) -> Self {
        let Some(ja4) = request.ja4 else { return Self { family: [0; 12], transport: 0 } };
        // Over QUIC, a library has a browser's ciphers.
        let family =
            if request.quic.is_some() && is_disguised(request) { *b"quic library" } else { handshake_family(ja4) };
        Self { family, transport: ja4.to_ascii()[0] }
    }

    fn at_end_of(content: &[u8]) -> Option<Self> {
        let [family @ .., transport] = *content.last_chunk::<13>()?;
        Some(Self { family, transport })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CHROMIUM: &str = "t13d1516h2_8daaf6152771_e5627efa2ab1";
    const CHROMIUM_RESUMED: &str = "t13d1517h1_8daaf6152771_b0da82dd1658";
    const FIREFOX: &str = "t13d1717h2_5b57614c22b0_3cbfd9057e0d";

    fn client(ip: &str, ua: &'static str, host: &'static str, ja4: &str) -> Request<'static> {
        let mut request = Request::default();
        request.ip = ip.parse().ok();
        request.ua = Some(ua);
        request.host = Some(host);
        request.ja4 = ja4.parse().ok();
        request
    }

    #[test]
    fn a_pass_crosses_between_tcp_and_quic_unless_another_program_shows_it() {
        const CHROME: &str = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/150.0.0.0 Safari/537.36";
        const NEXT_CHROME: &str = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/999.0.0.0 Safari/537.36";
        let tcp = |ua, ja4| client("192.0.2.1", ua, "shop.example", ja4);
        let quic = |ua, signature| {
            let mut request = tcp(ua, "q13d0311h3_55b375c5d22e_653d80c3fe9d");
            request.quic = Some(signature);
            request
        };
        let browser = quic(CHROME, "00000001|4:15728640;9:103");
        let library = quic(CHROME, "00000001|4:1048576;9:100");
        let next_over_tcp = tcp(NEXT_CHROME, "t13d1316h2_0123456789ab_0123456789ab");
        let next_over_quic = quic(NEXT_CHROME, "00000001|4:1");
        let signer = Signer::new("shared");
        for (row, (earner, shower, holds)) in [
            (tcp(CHROME, CHROMIUM), browser, true),
            (browser, tcp(CHROME, CHROMIUM), true),
            (next_over_tcp, next_over_quic, true),
            (next_over_quic, next_over_tcp, true),
            (library, library, true),
            (tcp(CHROME, CHROMIUM), library, false),
            (browser, library, false),
            (browser, tcp(CHROME, FIREFOX), false),
            (browser, tcp(CHROME, "t13d3112h2_e8f1e7e78f70_0123456789ab"), false),
            (browser, tcp(CHROME, "plain HTTP"), false),
            (browser, next_over_tcp, false),
        ]
        .into_iter()
        .enumerate()
        {
            assert_eq!(signer.open::<u8>(PASS, &signer.seal(PASS, &7u8, &earner), &shower).is_some(), holds, "{row}");
        }
    }

    #[test]
    fn a_pass_holds_only_for_its_agent_browser_family_site_secret_and_day() {
        let issued = Timestamp::from_millis(1_767_225_600_000);
        let pass = ShownPass { id: 7, level: Level::Proof, issued, since: issued };
        let own = client("2001:db8::1", "a", "shop.example:443", CHROMIUM);
        let sealed = Signer::new("shared").seal_pass(pass, &own);
        let shown = |secret: &str, request: Request<'_>, sealed: &str, seconds: u64| {
            let cookies = format!("a=1; whorl_clearance=stale; whorl_clearance={sealed}");
            let headers = [("cookie", &*cookies)];
            let mut request = request;
            request.headers = Some(&headers[..]);
            Signer::new(secret).pass_in(&request, Timestamp::from_millis(issued.as_millis() + 1000 * seconds))
        };
        assert_eq!(
            shown("shared", client("192.0.2.1", "a", "WWW.shop.example", CHROMIUM_RESUMED), &sealed, 86_399),
            Some(pass)
        );
        assert_eq!(shown("shared", own, &sealed, 86_400), None);
        assert_eq!(shown("other", own, &sealed, 0), None);
        assert_eq!(shown("shared", own, &format!("C{}", &sealed[1..]), 0), None);
        assert_eq!(shown("shared", client("2001:db8::1", "b", "shop.example", CHROMIUM), &sealed, 0), None);
        assert_eq!(shown("shared", client("2001:db8::1", "a", "bank.example", CHROMIUM), &sealed, 0), None);
        assert_eq!(shown("shared", client("2001:db8::1", "a", "shop.example", FIREFOX), &sealed, 0), None);
    }
}
