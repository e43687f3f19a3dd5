//! A proof of work, kept in a cookie.
//!
//! The page gets a signed ticket, `EXPIRY.SIGNATURE`. It finds a number that gives `TICKET.NUMBER` a SHA-256 with
//! enough leading zeros, stores that text as the cookie, and reloads. So there is no route to post a solution to, no
//! address to return to, and nothing for edges to share but the secret.

use std::net::IpAddr;

use sha2::{Digest, Sha256};
use whorl_schemas::{Request, Timestamp};

const COOKIE: &str = "whorl_clearance=";
pub(crate) const LIFETIME_SECONDS: u64 = 3600;
/// About 65,000 hashes: a second on a phone.
pub(crate) const ZERO_BITS: u32 = 16;

pub(crate) struct Challenge {
    key: [u8; 32],
}

impl Challenge {
    pub(crate) fn new(secret: Option<&str>) -> Self {
        let mut key = blake3::derive_key("whorl challenge 1", secret.unwrap_or_default().as_bytes());
        if secret.is_none() {
            getrandom::fill(&mut key).expect("the operating system gives random numbers");
        }
        Self { key }
    }

    pub(crate) fn ticket(&self, request: &Request<'_>, now: Timestamp) -> String {
        let expiry = now.as_millis() / 1000 + LIFETIME_SECONDS;
        format!("{expiry}.{}", self.signature(request, expiry))
    }

    pub(crate) fn is_solved(&self, request: &Request<'_>, now: Timestamp) -> bool {
        let headers = request.headers.unwrap_or_default().iter().filter(|(name, _)| *name == "cookie");
        let cookies = headers.flat_map(|(_, value)| value.split(';'));
        // A sibling site can set a cookie of the same name, but a request must not buy thousands of checks.
        let mut proofs = cookies.filter_map(|cookie| cookie.trim_ascii().strip_prefix(COOKIE)).take(3);
        proofs.any(|proof| self.holds(proof, request, now) == Some(true))
    }

    fn holds(&self, proof: &str, request: &Request<'_>, now: Timestamp) -> Option<bool> {
        let mut parts = proof.split('.');
        let (expiry, signature) = (parts.next()?.parse().ok()?, blake3::Hash::from_hex(parts.next()?).ok()?);
        let work = u32::from_be_bytes(*Sha256::digest(proof).first_chunk()?).leading_zeros();
        // These hashes compare in constant time.
        Some(work >= ZERO_BITS && expiry > now.as_millis() / 1000 && signature == self.signature(request, expiry))
    }

    /// Not over the JA4, which changes when a browser resumes a session.
    fn signature(&self, request: &Request<'_>, expiry: u64) -> blake3::Hash {
        let address = request.ip.map_or(0, |ip| match ip.to_canonical() {
            IpAddr::V4(ip) => ip.to_ipv6_mapped().to_bits(),
            // Devices change the lower half as they please.
            IpAddr::V6(ip) => ip.to_bits() >> 64 << 64,
        });
        // Cookies do not tell ports apart.
        let host = request.host.unwrap_or_default();
        let host = host.rsplit_once(':').filter(|(_, port)| !port.ends_with(']')).map_or(host, |(name, _)| name);
        let mut hasher = blake3::Hasher::new_keyed(&self.key);
        hasher.update(&expiry.to_le_bytes()).update(&address.to_le_bytes()).update(host.as_bytes()).update(b"\n");
        hasher.update(request.ua.unwrap_or_default().as_bytes()).finalize()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proof_holds_only_for_its_client_site_secret_and_hour() {
        let (challenge, now) = (Challenge::new(Some("shared")), Timestamp::from_millis(1_767_225_600_000));
        let client = |ip: &str, ua, host| {
            let mut request = Request::default();
            (request.ip, request.ua, request.host) = (ip.parse().ok(), Some(ua), Some(host));
            request
        };
        let own = client("2001:db8::1", "a", "shop.example:443");
        let ticket = challenge.ticket(&own, now);
        let proof = |works: bool| {
            let mut proofs = (0..).map(|number| format!("{ticket}.{number}"));
            proofs.find(|proof| Sha256::digest(proof).starts_with(&[0, 0]) == works).unwrap()
        };
        let is_solved = |challenge: &Challenge, request: Request<'_>, proof: &str, seconds: u64| {
            let cookies = format!("a=1; {COOKIE}stale; {COOKIE}{proof}");
            let (headers, mut request) = ([("cookie", &*cookies)], request);
            request.headers = Some(&headers[..]);
            challenge.is_solved(&request, Timestamp::from_millis(now.as_millis() + 1000 * seconds))
        };
        let good = proof(true);
        assert!(is_solved(&Challenge::new(Some("shared")), client("2001:db8::2", "a", "shop.example"), &good, 3599));
        assert!(!is_solved(&challenge, own, &good, 3600));
        assert!(!is_solved(&challenge, own, &proof(false), 0));
        assert!(!is_solved(&Challenge::new(None), own, &good, 0));
        assert!(!is_solved(&challenge, client("2001:db8:0:1::1", "a", "shop.example"), &good, 0));
        assert!(!is_solved(&challenge, client("2001:db8::1", "b", "shop.example"), &good, 0));
        assert!(!is_solved(&challenge, client("2001:db8::1", "a", "bank.example"), &good, 0));
    }
}
