//! What can be told from the request itself.

use whorl_agents::{Agent, Family};
use whorl_schemas::Request;

use crate::browsers::{Claim, Engine, Handshake};
use crate::detection::{Finding, Findings};

/// From this many networks, an unknown handshake that looks like a browser's is taken for a new release.
const MANY_NETWORKS: u32 = 20;
/// An agent that names one of these is an app in someone's hands.
const DEVICES: [&str; 10] =
    ["Mozilla/", "Opera", "Android", "iPhone", "iPad", "iOS", "Darwin", "Windows", "Macintosh", "Mac OS"];

/// `networks` are those from which the snapshot has seen this fingerprint with this browser's agent.
pub(crate) fn examine(request: &Request<'_>, agent: Agent, networks: Option<u32>, findings: &mut Findings) {
    let ua = request.ua.unwrap_or_default();
    let family = match agent {
        Agent::Browser(family) => family,
        Agent::Crawler => return findings.add(Finding::Crawler),
        Agent::Tool => return findings.add(Finding::Tool),
        Agent::Empty => return findings.add(Finding::NoAgent),
        Agent::Other => {
            let is_librarys = || request.ja4.is_some_and(|ja4| Handshake::new(ja4, None).is_librarys());
            findings.add_if(ua.starts_with("Mozilla/") && is_librarys(), Finding::Handshake);
            return findings.add_if(!DEVICES.iter().any(|device| ua.contains(device)), Finding::Tool);
        }
    };
    let handshake = request.ja4.map(|ja4| Handshake::new(ja4, request.grease));
    let Some(claim) = Claim::of(ua, family) else {
        // Dillo, Lynx and their kind open with their own name, and do use a library's handshake as it comes.
        let claims_an_engine = family != Family::Other || ua.starts_with("Mozilla/");
        return findings.add_if(claims_an_engine && handshake.is_some_and(|it| it.is_librarys()), Finding::Handshake);
    };
    if let Some(handshake) = handshake.filter(|handshake| !handshake.is_made_by(claim.engine)) {
        // On a small site, a new release never comes from many networks. Its version has to speak for it.
        if handshake.could_be_next_of(claim.engine) && (networks >= Some(MANY_NETWORKS) || claim.is_newer_than_known())
        {
            findings.add(Finding::NewRelease);
        } else {
            let may_be_old = claim.is_older_than_known() && !handshake.is_tls13() && !handshake.is_librarys();
            findings.add_if(!may_be_old, Finding::Handshake);
        }
    }
    if !claim.is_older_than_known() {
        findings.add_if(headers_contradict(request, claim.engine), Finding::Headers);
        findings.add_if(request.http2.is_some_and(|signature| http2_contradicts(signature, claim)), Finding::Http2);
    }
}

fn headers_contradict(request: &Request<'_>, engine: &Engine) -> bool {
    // A log may hold only some of the headers. Without the agent's, what is missing says nothing.
    let is_whole = request.header("user-agent").is_some();
    let lacks_language = matches!(request.header("accept-language"), None | Some("*"));
    is_whole && lacks_language || !engine.client_hints && request.header("sec-ch-ua").is_some()
}

fn http2_contradicts(signature: &str, claim: Claim) -> bool {
    let order = signature.rsplit('|').next().unwrap_or_default();
    // A WebSocket has a fifth pseudo-header.
    order.len() == "m,a,s,p".len() && !claim.engine.pseudo_headers.iter().any(|known| known == order)
}
