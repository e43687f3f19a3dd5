//! Cloudflare's fields, functions and lists that Whorl does not have, each with the reason.

use crate::mistake::{Mistake, printable};

const REMOVE: &str = "remove the comparison";

/// Names, the reason, and what to do. A name stands for all that go on from it with `.` or `_`.
const REFUSED: &[(&[&str], &str, &str)] = &[
    (
        &["http.response", "raw.http.response", "cf.response", "cf.timings.origin_ttfb_msec"],
        "rules run before the origin answers",
        "to count responses by their status, give a rate limit `statuses`",
    ),
    (&["cf.tls_client_auth"], "the edge does not ask for client certificates", "check them in a proxy in front"),
    (
        &["cf.tls_client_extensions_sha1", "cf.tls_client_ciphers_sha1", "cf.tls_ciphers_sha1"],
        "Whorl does not compute Cloudflare's hashes of a handshake",
        "use cf.bot_management.ja4, which covers the ciphers and the extensions",
    ),
    (
        &["cf.threat_score"],
        "Cloudflare has retired this score, and it is always 0 there",
        "remove the comparison, or use cf.bot_management.score or a list",
    ),
    (
        &["cf.bot_management.js_detection"],
        "Whorl runs no script that detects bots in your pages",
        "for a client that has solved a challenge, write whorl.pass eq \"proof\"",
    ),
    (
        &["cf.bot_management.corporate_proxy"],
        "it comes from Cloudflare's own list of companies' proxies",
        "put the addresses of those that you trust in a list",
    ),
    (
        &["http.request.jwt", "is_jwt_present", "is_jwt_valid"],
        "Whorl has no keys to validate tokens with",
        "validate them at the origin; has_key(http.request.headers, \"authorization\") tells if one was sent",
    ),
    (&["cf.api_gateway", "cf.schema_validation"], "Whorl has no schemas or endpoints of your API", REMOVE),
    (&["cf.waf.content_scan"], "Whorl does not scan uploads for malware", "see the fields http.request.body.multipart"),
    (
        &["cf.waf.credential_check", "cf.waf.auth_detected"],
        "Whorl does not look for credentials, and has no database of leaked ones",
        "limit failed logins with a rate limit that has `statuses`",
    ),
    (&["cf.bot_management.signed_agent"], "Whorl does not check signed requests", "use cf.client.bot"),
    (&["cf.bot_management.detection_tags"], "Whorl's detections have no tags", "use cf.bot_management.detection_ids"),
    (&["cf.fraud"], "Whorl does not rate accounts or email addresses", REMOVE),
    (&["cf.llm"], "Whorl does not classify prompts", REMOVE),
    (&["cf.worker"], "only Cloudflare knows which of its Workers sent a request", REMOVE),
    (&["cf.zone", "cf.hostname"], "it is a setting of an account at Cloudflare", "use http.host"),
    (&["cf.colo", "cf.metal"], "it names a part of Cloudflare's network", "give each edge a rules file of its own"),
    (&["cf.timings", "cf.edge.l4"], "the edge does not measure a connection's delay or speed", REMOVE),
    (
        &["cf.unique_visitor_id", "cf.sequence"],
        "it needs Cloudflare's own cookie",
        "count by ip.src and cf.bot_management.ja4, or by a cookie of yours",
    ),
    (
        &["cf.random_seed", "uuidv4"],
        "it is for making values, and Whorl's rules only compare them",
        "to sample requests, compare the end of cf.ray_id",
    ),
    (
        &["tcp", "udp", "icmp", "sip", "ip.dst", "ip.hdr_len", "ip.len", "ip.opt", "ip.proto", "ip.ttl", "bit_slice"],
        "it is about packets, and rules see requests",
        "the edge's address and port are cf.edge.server_ip and cf.edge.server_port",
    ),
    (&["$cf"], "Cloudflare does not publish its managed lists", "declare a list with a `url` under [lists]"),
];

/// The mistake of using this name, if it is one of these.
pub(super) fn mistake(name: &str, at: usize) -> Option<Mistake> {
    let covers =
        |known: &&str| name.strip_prefix(known).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '_']));
    let (_, reason, help) = REFUSED.iter().find(|(names, ..)| names.iter().any(covers))?;
    Some(Mistake::new(at, format!("`{}` is not supported: {reason}", printable(name, 60)), *help))
}
