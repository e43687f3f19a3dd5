//! Sends those who come by plain HTTP to HTTPS.

use axum::Router;
use axum::body::Body;
use axum::response::{IntoResponse, Redirect};
use hyper::http::request::Parts;
use hyper::http::uri::Authority;
use hyper::{StatusCode, header};

use super::Certificates;

/// An authority follows the redirect, so a validation that is not for these certificates still reaches the origin.
pub fn redirect_routes(https_port: u16, certificates: Option<Certificates>) -> Router {
    Router::new().fallback(async move |parts: Parts| {
        if let Some(answer) = certificates.as_ref().and_then(|it| it.answer_validation(parts.uri.path())) {
            return answer.map(Body::from);
        }
        let host = parts.headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
        let port = if https_port == 443 { String::new() } else { format!(":{https_port}") };
        let path = parts.uri.path_and_query().map(|it| it.as_str()).filter(|it| it.starts_with('/')).unwrap_or("/");
        let redirect = host.map(|host| Redirect::permanent(&format!("https://{}{port}{path}", host.host())));
        redirect.ok_or(StatusCode::BAD_REQUEST).into_response()
    })
}
