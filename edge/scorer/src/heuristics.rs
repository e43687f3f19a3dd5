//! What can be told from the request itself.

use whorl_agents::{Agent, App, Family, app};
use whorl_schemas::Request;

use crate::browsers::{Browsers, Claim, Engine, Handshake};
use crate::detection::{Finding, Findings};

/// From this many networks, an unknown handshake that looks like a browser's is taken for a new release.
const MANY_NETWORKS: u32 = 20;

/// `networks` are those from which the snapshot has seen this fingerprint with this browser's agent.
pub(crate) fn examine(
    browsers: &Browsers,
    request: &Request<'_>,
    agent: Agent,
    networks: Option<u32>,
    findings: &mut Findings,
) {
    let ua = request.ua.unwrap_or_default();
    let family = match agent {
        Agent::Browser(family) => family,
        Agent::Crawler => return findings.add(Finding::Crawler),
        Agent::Tool => return findings.add(Finding::Tool),
        Agent::Empty => return findings.add(Finding::NoAgent),
        Agent::Other => return examine_app(browsers, ua, browsers.handshake_of(request), findings),
    };
    let handshake = browsers.handshake_of(request);
    let Some(claim) = Claim::of(browsers, ua, family) else {
        let contradicts = |handshake| contradicts_other_engine(browsers, ua, family, &handshake);
        return findings.add_if(handshake.is_some_and(contradicts), Finding::Handshake);
    };
    if let Some(handshake) = handshake.filter(|handshake| !claim.engine.makes(handshake)) {
        // On a small site, a new release never comes from many networks. Its version has to speak for it.
        let is_vouched_for = networks >= Some(MANY_NETWORKS) || claim.is_newer_than_known();
        if is_vouched_for && browsers.could_be_next_of(claim.engine, &handshake) {
            findings.add(Finding::NewRelease);
        } else {
            findings.add_if(!claim.is_old_and_fits(&handshake) || browsers.is_librarys(&handshake), Finding::Handshake);
        }
    }
    findings.add_if(request.quic.is_some_and(|signature| claim.is_contradicted_by_quic(signature)), Finding::Quic);
    findings.add_if(request.http3.is_some_and(|signature| claim.is_contradicted_by_http3(signature)), Finding::Http3);
    if !claim.is_older_than_known() {
        findings.add_if(headers_contradict(request, claim.engine), Finding::Headers);
        findings
            .add_if(request.http2.is_some_and(|signature| http2_contradicts(signature, claim.engine)), Finding::Http2);
    }
}

/// For an agent that is no browser's, and does not say that it is a tool's or a crawler's.
fn examine_app(browsers: &Browsers, ua: &str, handshake: Option<Handshake>, findings: &mut Findings) {
    if ua.starts_with("Mozilla/") {
        return findings.add_if(handshake.is_some_and(|it| browsers.is_librarys(&it)), Finding::Handshake);
    }
    match app(ua) {
        Some(App::Mobile) => {
            findings.add_if(handshake.is_some_and(|it| browsers.is_unlike_phones(&it)), Finding::AppHandshake)
        }
        Some(App::Elsewhere) => {}
        None => findings.add_if(!handshake.is_some_and(|it| browsers.is_phones(&it)), Finding::UnknownAgent),
    }
}

/// For a browser that is not on Chromium, Gecko or WebKit, or may have changed their settings.
fn contradicts_other_engine(browsers: &Browsers, ua: &str, family: Family, handshake: &Handshake) -> bool {
    let uses_windows_tls = family == Family::InternetExplorer || family == Family::Edge && ua.contains("Windows");
    if uses_windows_tls {
        return !browsers.could_be_windows(handshake, ua.contains("Windows NT 10"));
    }
    // Dillo, Lynx and their kind open with their own name, and do use a library's handshake as it comes.
    let claims_an_engine = family != Family::Other || ua.starts_with("Mozilla/");
    claims_an_engine && browsers.is_librarys(handshake) && !browsers.is_webkitgtk(ua, handshake)
}

fn headers_contradict(request: &Request<'_>, engine: &Engine) -> bool {
    // A log may hold only some of the headers. Without the agent's, what is missing says nothing.
    let is_whole = request.header("user-agent").is_some();
    let lacks_language = matches!(request.header("accept-language"), None | Some("*"));
    is_whole && lacks_language || !engine.client_hints && request.header("sec-ch-ua").is_some()
}

fn http2_contradicts(signature: &str, engine: &Engine) -> bool {
    let order = signature.rsplit('|').next().unwrap_or_default();
    // A WebSocket has a fifth pseudo-header.
    order.len() == "m,a,s,p".len() && !engine.pseudo_headers.contains(order)
}
