//! Answers the proxies that ask another server whether a request may pass. Each kind has a route of its own, so that
//! no header which one of them passes on from a client is trusted because another would have set it.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use hyper::header::{self, HeaderName, HeaderValue};
use hyper::http::request::Parts;
use hyper::{HeaderMap, StatusCode};
use whorl_schemas::{Protocol, Request, Sources};

use crate::filter::text;
use crate::pages::{ACTION, LocalReply, REQUEST_ID, RequestId};
use crate::site::Front;
use crate::upstream_headers::NAMES;
use crate::{Filter, beacon, rule_replies};

/// What the asking proxy must set or remove.
const TOLD: [&str; 7] = [
    "x-forwarded-proto",
    "x-forwarded-method",
    "x-forwarded-host",
    "x-forwarded-uri",
    "x-forwarded-for",
    "x-ja4",
    "x-http-version",
];
const HELP: &str = "expected /v1/forward-auth, /v1/auth-request or /v1/envoy/PATH; see docs/sidecar.md\n";
/// The value of the `Link` header that the proxy is to add to the origin's answer.
const BEACON_LINK: HeaderName = HeaderName::from_static("whorl-link");
/// Within the half second that the examples wait for a verdict.
const DNS_PATIENCE: Duration = Duration::from_millis(350);
const ALWAYS_LACKING: Sources = Sources::HANDSHAKES.and(Sources::SOCKETS).and(Sources::BODIES);
/// With a challenge's script and headers, this fills HAProxy's usual buffer.
const HAPROXY_TEMPLATE_BYTES: usize = 6 << 10;
const MAX_HELD_REPLIES: usize = 1024;

type Reply = hyper::Response<Bytes>;

struct Sidecar {
    filter: Arc<Filter>,
    held: Mutex<HeldReplies>,
    /// No flag says whether the proxy passes on JA4s or HTTP versions, so it is taken not to until it has sent one.
    supplied: Mutex<Option<Sources>>,
}

/// The replies that nginx is about to fetch, with their ids from the oldest.
#[derive(Default)]
struct HeldReplies {
    by_id: HashMap<RequestId, Reply>,
    order: VecDeque<RequestId>,
}

pub fn sidecar_routes(filter: Arc<Filter>) -> Router {
    let page_bytes = filter.default_site().pages.largest_template_bytes();
    if page_bytes > HAPROXY_TEMPLATE_BYTES {
        tracing::warn!(
            "if the proxy is HAProxy, a page of {page_bytes} bytes may be too large; see docs/sidecar.md#haproxy"
        );
    }
    let sidecar = Sidecar { filter, held: Mutex::default(), supplied: Mutex::default() };
    sidecar.tell_filter(ALWAYS_LACKING);
    Router::new().fallback(answer).with_state(Arc::new(sidecar))
}

async fn answer(State(sidecar): State<Arc<Sidecar>>, parts: Parts) -> Response {
    let last = |name| parts.headers.get_all(name).iter().next_back().map(|value| text(value.as_bytes()));
    let told = TOLD.map(last);
    let [scheme, method, host, uri, forwarded_for, ja4, version] = told.each_ref().map(Option::as_deref);
    let own_host = last("host");
    let route = parts.uri.path();
    let own_uri = parts.uri.path_and_query().map_or("", |it| it.as_str());
    let (method, host, uri) = match (own_uri.strip_prefix("/v1/envoy"), uri) {
        (Some(uri), _) => (Some(parts.method.as_str()), own_host.as_deref(), uri),
        _ if route == "/v1/beacon" => (Some("GET"), host, beacon::PATH),
        (None, Some(uri)) => (method, host, uri),
        (None, None) => return (StatusCode::BAD_REQUEST, format!("no X-Forwarded-Uri, or {HELP}")).into_response(),
    };
    let mut request = Request::default();
    let (path, query) = uri.split_once('?').map_or((uri, None), |(path, query)| (path, Some(query)));
    request.method = method;
    request.host = host;
    request.path = Some(path);
    request.query = query;
    let values: Vec<_> = parts.headers.values().map(|value| text(value.as_bytes())).collect();
    let pairs: Vec<_> = parts.headers.iter().zip(&values).map(|((name, _), value)| (name.as_str(), &**value)).collect();
    request.headers = Some(&pairs);
    request.ua = Some(request.header("user-agent").unwrap_or_default());
    // Those before the last are the client's own claims.
    request.ip = forwarded_for.and_then(|list| list.rsplit(',').next()?.trim().parse().ok());
    request.ja4 = ja4.and_then(|ja4| ja4.parse().ok());
    request.protocol = version.map(Protocol::from_name);
    request.https = scheme.map(|scheme| matches!(scheme, "https" | "wss"));
    sidecar.filter.forwarding.apply(&mut request);
    request.lacking |= sidecar.lacking_after(&request);
    let site = sidecar.filter.default_site();
    let front = Front::of_sidecar(&request, &site);

    let headers = &parts.headers;
    let reply = match route {
        // No client sends a fragment, and servers differ on where such a path ends.
        _ if uri.contains('#') => LocalReply::Block.page(&front.audience(&request, RequestId::new())),
        "/v1/forward-auth" => for_traefik(sidecar.on_request(&request, front).await, headers, scheme.zip(host)),
        "/v1/auth-request" => sidecar.for_nginx(sidecar.on_request(&request, front).await),
        "/v1/refusal" => sidecar.refusal(&request, headers, front),
        _ if route == "/v1/beacon" || route.starts_with("/v1/envoy") => sidecar.on_request(&request, front).await,
        _ => return (StatusCode::NOT_FOUND, HELP).into_response(),
    };
    let reply =
        if route == "/v1/refusal" { reply } else { rule_replies::as_refusal(reply, route.starts_with("/v1/envoy")) };
    reply.map(Body::from)
}

impl Sidecar {
    /// A proxy that has once sent a JA4 or an HTTP version is a source of those.
    fn lacking_after(&self, request: &Request<'_>) -> Sources {
        let mut supplied = self.supplied.lock().unwrap_or_else(PoisonError::into_inner);
        let sent = [(request.ja4.is_some(), Sources::JA4), (request.protocol.is_some(), Sources::PROTOCOLS)];
        let all = sent.into_iter().filter(|it| it.0).fold(supplied.unwrap_or_default(), |all, it| all | it.1);
        let lacking = (ALWAYS_LACKING | Sources::JA4 | Sources::PROTOCOLS).without(all);
        if supplied.replace(all) != Some(all) {
            self.tell_filter(lacking);
        }
        lacking
    }

    fn tell_filter(&self, lacking: Sources) {
        let forwarding = &self.filter.forwarding;
        let behind_others = if forwarding.trusted.0.is_empty() { Sources::NONE } else { forwarding.lacking() };
        self.filter.set_front_lacks(lacking | behind_others);
    }

    async fn on_request(&self, request: &Request<'_>, front: Front<'_>) -> Reply {
        self.filter.wait_for_dns(request, DNS_PATIENCE).await;
        let attack = self.filter.inspect(request, None, front.site).await;
        let (context, added) = match self.filter.on_request(request, None, attack, front) {
            Ok(passed) => passed,
            Err(reply) => return reply,
        };
        let mut reply = Reply::default();
        // With every name in the answer, a proxy that copies them replaces whatever the client sent.
        let blanks = NAMES.into_iter().filter(|name| !added.replaces(name)).map(|name| (name, &b""[..]));
        for (name, value) in blanks.chain(added.pairs()) {
            if let (Ok(name), Ok(value)) = (HeaderName::try_from(name), HeaderValue::from_bytes(value)) {
                reply.headers_mut().insert(name, value);
            }
        }
        if context.wants_beacon && !request.is_for_static_resource() {
            reply.headers_mut().insert(BEACON_LINK, beacon::USUAL_LINK);
        }
        reply
    }

    /// `auth_request` drops the body, and makes a 500 of any refusal but 401 and 403. So the reply waits to be fetched.
    fn for_nginx(&self, reply: Reply) -> Reply {
        let Some(action) = reply.headers().get(ACTION) else { return reply };
        let mut summary = Reply::default();
        *summary.status_mut() = if action == "challenge" { StatusCode::UNAUTHORIZED } else { StatusCode::FORBIDDEN };
        for name in [ACTION, REQUEST_ID, header::RETRY_AFTER] {
            summary.headers_mut().extend(reply.headers().get(&name).map(|value| (name, value.clone())));
        }
        if let Some(id) = request_id(reply.headers()) {
            let mut held = self.held();
            held.by_id.insert(id, reply);
            held.order.push_back(id);
            if held.order.len() > MAX_HELD_REPLIES
                && let Some(oldest) = held.order.pop_front()
            {
                held.by_id.remove(&oldest);
            }
        }
        summary
    }

    /// The reply that [`Self::for_nginx`] could not send. If another sidecar holds that, it is made from the headers.
    fn refusal(&self, request: &Request<'_>, headers: &HeaderMap, front: Front<'_>) -> Reply {
        let id = request_id(headers).unwrap_or_else(RequestId::new);
        if let Some(reply) = self.held().by_id.remove(&id) {
            return reply;
        }
        match value(headers, &ACTION) {
            "challenge" | "pass" | "beacon" => self.filter.challenge_again(request, front),
            "rate_limit" => {
                let seconds = value(headers, &header::RETRY_AFTER).parse().unwrap_or(1);
                LocalReply::RateLimit { seconds }.page(&front.audience(request, id))
            }
            _ => LocalReply::Block.page(&front.audience(request, id)),
        }
    }

    fn held(&self) -> MutexGuard<'_, HeldReplies> {
        self.held.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Traefik takes a relative redirect for one to the sidecar's own address.
fn for_traefik(mut reply: Reply, headers: &HeaderMap, site: Option<(&str, &str)>) -> Reply {
    let path = value(reply.headers(), &header::LOCATION);
    if let Some((scheme, host)) = site.filter(|_| path.starts_with('/') && headers.contains_key("x-forwarded-server"))
        && let Ok(location) = HeaderValue::try_from(format!("{scheme}://{host}{path}"))
    {
        reply.headers_mut().insert(header::LOCATION, location);
    }
    reply
}

fn request_id(headers: &HeaderMap) -> Option<RequestId> {
    value(headers, &REQUEST_ID).parse().ok()
}

fn value<'a>(headers: &'a HeaderMap, name: &HeaderName) -> &'a str {
    headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default()
}
