//! Who may do what over HTTP.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{Method, StatusCode, header};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use serde_json::json;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Right {
    Write,
    Read,
    Admin,
}

impl Right {
    pub fn variable(self) -> &'static str {
        ["WHORL_WRITE_TOKEN", "WHORL_READ_TOKEN", "WHORL_ADMIN_TOKEN"][self as usize]
    }

    /// `None` for health checks, and for the page's own files, which hold no data.
    fn needed_for(method: &Method, path: &str) -> Option<Self> {
        match path {
            "/v1/events" | "/v1/protection/reports" | "/v1/limits/counts" => Some(Self::Write),
            "/ui/draft" => Some(Self::Read),
            _ if !method.is_safe() => Some(Self::Admin),
            "/" | "/healthz" | "/readyz" | "/v1/openapi.json" => None,
            _ => (!path.starts_with("/ui/files/")).then_some(Self::Read),
        }
    }
}

pub struct Access {
    /// By [`Right`]. These hashes compare in constant time.
    tokens: [Option<blake3::Hash>; 3],
    /// The domain names under which it answers those who show no token; `None` for any.
    hosts: Option<Vec<String>>,
}

impl Access {
    pub fn new(tokens: &[Option<String>; 3], hosts: Option<Vec<String>>) -> Self {
        Self { tokens: tokens.each_ref().map(|token| token.as_ref().map(|it| blake3::hash(it.as_bytes()))), hosts }
    }

    pub fn guard(self, routes: Router) -> Router {
        routes.layer(from_fn_with_state(Arc::new(self), check))
    }

    fn refusal(&self, request: &Request) -> Option<(StatusCode, String)> {
        let right = Right::needed_for(request.method(), request.uri().path())?;
        let value = |name: &str| request.headers().get(name).map(|value| value.to_str().unwrap_or_default());
        let host = value("host").unwrap_or_default();
        let is_foreign = match (value("sec-fetch-site"), value("origin")) {
            (Some(site), _) => !matches!(site, "same-origin" | "none"),
            (None, origin) => origin.is_some_and(|origin| origin.split_once("://").is_none_or(|(_, it)| it != host)),
        };
        let bearer =
            value("authorization").and_then(|it| it.split_once(' ')).filter(|it| it.0.eq_ignore_ascii_case("bearer"));
        let shown = bearer.map(|(_, token)| blake3::hash(token.trim().as_bytes()));
        let has = |right: Right| shown.is_some() && self.tokens[right as usize] == shown;
        if is_foreign {
            Some((StatusCode::FORBIDDEN, "a page from another origin may not use this".into()))
        } else if has(right) || has(Right::Admin) {
            None
        } else if right == Right::Admin || self.tokens[right as usize].is_some() {
            Some((StatusCode::UNAUTHORIZED, format!("this needs {}, as a bearer token", right.variable())))
        } else {
            let cause = "with no token, it is not served under this name; set the tokens, or give --allow-host";
            (!self.is_own_name(host)).then(|| (StatusCode::FORBIDDEN, cause.into()))
        }
    }

    /// A stranger can point a domain at 127.0.0.1, and a browser then takes this service for that page's own origin.
    fn is_own_name(&self, host: &str) -> bool {
        let Some(hosts) = &self.hosts else { return true };
        let Ok(authority) = host.parse::<Authority>() else { return true };
        let name = authority.host().trim_matches(['[', ']', '.']).to_ascii_lowercase();
        name.parse::<IpAddr>().is_ok()
            || !name.contains('.')
            || name.rsplit('.').next() == Some("localhost")
            || hosts.iter().any(|host| host.eq_ignore_ascii_case(&name))
    }
}

async fn check(State(access): State<Arc<Access>>, request: Request, next: Next) -> Response {
    match access.refusal(&request) {
        Some((status, cause)) => {
            (status, [(header::WWW_AUTHENTICATE, "Bearer")], Json(json!({"error": cause}))).into_response()
        }
        None => next.run(request).await,
    }
}
