//! Who may do what over HTTP.

use std::net::IpAddr;
use std::sync::Arc;

use axum::Router;
use axum::extract::{ConnectInfo, Request, State};
use axum::http::Method;
use axum::http::uri::Authority;
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;

use crate::api::ApiError;
pub use crate::roles::Right;
use crate::roles::{Caller, Openness, Role};
use crate::roster::{Roster, RosterSlot, hash_of, is_named_token};
use crate::sign_on::SignOn;

const REVOKED: &str = "this token was revoked, or is not from this hub";

impl Right {
    /// `None` for health checks, and for the page's own files, which hold no data.
    fn needed_for(method: &Method, path: &str) -> Option<Self> {
        match path {
            "/v1/board" | "/v1/events" | "/v1/limits/counts" | "/v1/protection/reports" => Some(Self::Write),
            "/ui/draft" => Some(Self::Read),
            "/v1/rules" | "/v1/models" | "/v1/corrections" if !method.is_safe() => Some(Self::Edit),
            _ if !method.is_safe() || path.starts_with("/v1/tokens") => Some(Self::Admin),
            "/" | "/healthz" | "/readyz" | "/v1/openapi.json" => None,
            "/v1/snapshots/latest" | "/v1/rules/orders" | "/v1/status" | "/v1/whoami" => Some(Self::Pull),
            _ if path.starts_with("/v1/files") => Some(Self::Pull),
            _ => (!path.starts_with("/ui/files/")).then_some(Self::Read),
        }
    }
}

pub struct Access {
    /// The shared ones, by [`Right`]. These hashes compare in constant time.
    tokens: [Option<blake3::Hash>; 3],
    /// The domain names under which it answers those who show no token; `None` for any.
    pub hosts: Option<Vec<String>>,
    /// Otherwise anyone may write or read, unless that right has a shared token.
    pub requires_token: bool,
    /// `None` for a service that knows no named tokens.
    pub roster: Option<RosterSlot>,
    pub sign_on: Option<SignOn>,
}

impl Access {
    pub fn new(tokens: &[Option<String>; 3], hosts: Option<Vec<String>>) -> Self {
        let tokens = tokens.each_ref().map(|token| token.as_ref().map(|it| blake3::hash(it.as_bytes())));
        Self { tokens, hosts, requires_token: false, roster: None, sign_on: None }
    }

    pub fn guard(self, routes: Router) -> Router {
        routes.layer(from_fn_with_state(Arc::new(self), check))
    }

    /// The roster and the hash of the request's token, if that is a named one.
    fn named_token(&self, request: &Request) -> Result<Option<(&dyn Roster, String)>, ApiError> {
        let Some((slot, token)) = self.roster.as_ref().zip(bearer_in(request).filter(|it| is_named_token(it))) else {
            return Ok(None);
        };
        let roster = slot.get().ok_or_else(|| ApiError::Unavailable("the hub cannot read its tokens".into()))?;
        Ok(Some((&**roster, hash_of(token))))
    }

    /// For a request with no named token.
    fn admit(&self, request: &Request, right: Right) -> Result<Caller, ApiError> {
        let shown = bearer_in(request).map(|token| blake3::hash(token.as_bytes()));
        let has = |right: Right| shown.is_some() && self.tokens[right.shared() as usize] == shown;
        if has(Right::Admin) {
            Ok(Caller { role: Some(Role::Admin), ..Caller::default() })
        } else if has(right) {
            Ok(Caller::default())
        } else if let Some(caller) = self.signed_on(request)? {
            with_right(caller, right)
        } else if !self.is_open(right) {
            let named = self.roster.as_ref().map(|_| format!(" or a token with the role {}", roles_with(right)));
            let named = named.unwrap_or_default();
            Err(ApiError::Unauthorized(format!("this needs {}{named}, as a bearer token", right.variable())))
        } else if self.is_own_name(request) {
            Ok(Caller::default())
        } else {
            let cause = "with no token, it is not served under this name; set the tokens, or give --allow-host";
            Err(ApiError::Forbidden(cause.into()))
        }
    }

    fn is_open(&self, right: Right) -> bool {
        !self.requires_token && right.shared() != Right::Admin && self.tokens[right.shared() as usize].is_none()
    }

    /// A browser sends the proxy's cookie whichever page asks, so this takes more care than a token needs.
    fn signed_on(&self, request: &Request) -> Result<Option<Caller>, ApiError> {
        let Some((sign_on, ConnectInfo(peer))) = self.sign_on.as_ref().zip(request.extensions().get()) else {
            return Ok(None);
        };
        let Some(caller) = sign_on.caller(*peer, request.headers()).map_err(ApiError::Forbidden)? else {
            return Ok(None);
        };
        // An old browser may not say where a form is from, but no form has this type.
        let is_json = value_in(request, "content-type").is_some_and(|it| it.starts_with("application/json"));
        let cause = if !self.is_own_name(request) {
            "sign-on is not served under this name; give --public-url or --allow-host"
        } else if !request.method().is_safe() && !is_json && is_same_origin(request).is_none() {
            "with sign-on, a change needs an Origin header or Content-Type: application/json"
        } else {
            return Ok(Some(caller));
        };
        Err(ApiError::Forbidden(cause.into()))
    }

    /// A stranger can point a domain at 127.0.0.1, and a browser then takes this service for that page's own origin.
    fn is_own_name(&self, request: &Request) -> bool {
        let Some(hosts) = &self.hosts else { return true };
        let Ok(authority) = value_in(request, "host").unwrap_or_default().parse::<Authority>() else { return true };
        let name = authority.host().trim_matches(['[', ']', '.']).to_ascii_lowercase();
        name.parse::<IpAddr>().is_ok()
            || !name.contains('.')
            || name.rsplit('.').next() == Some("localhost")
            || hosts.iter().any(|host| host.eq_ignore_ascii_case(&name))
    }
}

async fn check(State(access): State<Arc<Access>>, mut request: Request, next: Next) -> Result<Response, ApiError> {
    let Some(right) = Right::needed_for(request.method(), request.uri().path()) else {
        return Ok(next.run(request).await);
    };
    if is_same_origin(&request) == Some(false) {
        return Err(ApiError::Forbidden("a page from another origin may not use this".into()));
    }
    let revoked = || ApiError::Unauthorized(REVOKED.into());
    let named = access.named_token(&request)?;
    let caller = match &named {
        Some((roster, hash)) => with_right(roster.holder(hash)?.ok_or_else(revoked)?, right)?,
        None => access.admit(&request, right)?,
    };
    let openness =
        Openness { anyone_may_read: access.is_open(Right::Read), anyone_may_write: access.is_open(Right::Write) };
    request.extensions_mut().insert(caller);
    request.extensions_mut().insert(openness);
    // A revocation ends long polls and slow uploads too. But one who revokes their own token gets the answer.
    let Some((roster, hash)) = named.filter(|_| request.method() != Method::DELETE) else {
        return Ok(next.run(request).await);
    };
    tokio::select! {
        biased;
        () = roster.revoked(&hash) => Err(revoked()),
        response = next.run(request) => Ok(response),
    }
}

fn with_right(caller: Caller, right: Right) -> Result<Caller, ApiError> {
    if caller.role.is_some_and(|role| right.holders().contains(&role)) {
        return Ok(caller);
    }
    let name = caller.name.unwrap_or_default();
    let role = caller.role.map(Role::name).unwrap_or_default();
    Err(ApiError::Forbidden(format!("{name} has the role {role}, and this needs the role {}", roles_with(right))))
}

fn roles_with(right: Right) -> String {
    right.holders().iter().map(|role| role.name()).collect::<Vec<_>>().join(" or ")
}

/// `None` if the request does not say which page made it.
fn is_same_origin(request: &Request) -> Option<bool> {
    if let Some(site) = value_in(request, "sec-fetch-site") {
        return Some(matches!(site, "same-origin" | "none"));
    }
    let host = value_in(request, "host").unwrap_or_default();
    value_in(request, "origin").map(|origin| origin.split_once("://").is_some_and(|(_, it)| it == host))
}

fn bearer_in(request: &Request) -> Option<&str> {
    let (scheme, token) = value_in(request, "authorization")?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then_some(token.trim())
}

fn value_in<'a>(request: &'a Request, header: &str) -> Option<&'a str> {
    request.headers().get(header).map(|value| value.to_str().unwrap_or_default())
}
