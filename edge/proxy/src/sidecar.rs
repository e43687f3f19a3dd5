//! Answers the proxies that ask another server whether a request may pass. Each kind has a route of its own, so that
//! no header which one of them passes on from a client is trusted because another would have set it.

use std::sync::Arc;

use axum::Router;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use hyper::http::request::Parts;
use hyper::{HeaderMap, StatusCode, header};
use whorl_schemas::{Protocol, Request, Timestamp};

use crate::Gate;
use crate::gate::text;
use crate::notes::Notes;
use crate::pages::{ACTION, REQUEST_ID, Refusal, RequestId};

/// What the asking proxy must set or remove.
const TOLD: [&str; 7] = [
    "x-forwarded-method",
    "x-forwarded-host",
    "x-forwarded-uri",
    "x-forwarded-for",
    "x-ja4",
    "x-http-version",
    "user-agent",
];
const HELP: &str = "expected /v1/forward-auth, /v1/auth-request or /v1/envoy/PATH; see docs/sidecar.md\n";

pub fn sidecar_routes(gate: Arc<Gate>) -> Router {
    Router::new().fallback(answer).with_state(gate)
}

async fn answer(State(gate): State<Arc<Gate>>, parts: Parts) -> Response {
    let last = |name| parts.headers.get_all(name).iter().next_back().map(|value| text(value.as_bytes()));
    let told = TOLD.map(last);
    let [method, host, uri, forwarded_for, ja4, version, ua] = told.each_ref().map(Option::as_deref);
    let own_host = last("host");
    let (route, own_uri) = (parts.uri.path(), parts.uri.path_and_query().map_or("", |it| it.as_str()));
    let (method, host, uri) = match (own_uri.strip_prefix("/v1/envoy"), uri) {
        (Some(uri), _) => (Some(parts.method.as_str()), own_host.as_deref(), uri),
        (None, Some(uri)) => (method, host, uri),
        (None, None) => return (StatusCode::BAD_REQUEST, format!("no X-Forwarded-Uri, or {HELP}")).into_response(),
    };
    let mut request = Request::default();
    let (path, query) = uri.split_once('?').map_or((uri, None), |(path, query)| (path, Some(query)));
    (request.method, request.host, request.path, request.query, request.ua) = (method, host, Some(path), query, ua);
    // Those before the last are the client's own claims.
    request.ip = forwarded_for.and_then(|list| list.rsplit(',').next()?.trim().parse().ok());
    (request.ja4, request.protocol) = (ja4.and_then(|ja4| ja4.parse().ok()), version.map(Protocol::from_name));

    match route {
        // No client sends a fragment, and servers differ on where such a path ends.
        _ if uri.contains('#') => Refusal::Block.page(RequestId::new()).map(axum::body::Body::from),
        "/v1/forward-auth" => judge(&gate, request, &parts.headers),
        "/v1/auth-request" => for_nginx(judge(&gate, request, &parts.headers)),
        "/v1/refusal" => refusal(&gate, &request, &parts.headers),
        _ if route.starts_with("/v1/envoy") => judge(&gate, request, &parts.headers),
        _ => (StatusCode::NOT_FOUND, HELP).into_response(),
    }
}

fn judge(gate: &Gate, request: Request<'_>, headers: &HeaderMap) -> Response {
    let case = gate.judge(request, headers);
    match &case.ruling {
        Ok(notes) => {
            // With every name in the answer, a proxy that copies them replaces whatever the client sent.
            let blank = header::HeaderValue::from_static("");
            let mut headers: HeaderMap = Notes::names().iter().map(|name| (name.clone(), blank.clone())).collect();
            notes.add_to(&mut headers);
            headers.into_response()
        }
        Err(refusal) => refusal.page(case.id).map(axum::body::Body::from),
    }
}

/// `auth_request` drops the body, and makes a 500 of any refusal but 401 and 403.
fn for_nginx(response: Response) -> Response {
    let (mut parts, _) = response.into_parts();
    if let Some(action) = parts.headers.get(ACTION) {
        parts.status = if action == "challenge" { StatusCode::UNAUTHORIZED } else { StatusCode::FORBIDDEN };
    }
    parts.into_response()
}

/// The page that [`for_nginx`] could not send, from the headers that it did. The request is not judged again.
fn refusal(gate: &Gate, request: &Request<'_>, headers: &HeaderMap) -> Response {
    let value = |name| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let refusal = match value(ACTION) {
        "challenge" => Refusal::Challenge { ticket: gate.challenge.ticket(request, Timestamp::now()) },
        "rate_limit" => Refusal::RateLimit { seconds: value(header::RETRY_AFTER).parse().unwrap_or(1) },
        _ => Refusal::Block,
    };
    refusal.page(value(REQUEST_ID).parse().unwrap_or_else(|_| RequestId::new())).map(axum::body::Body::from)
}
