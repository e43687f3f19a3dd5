//! Sends those who come by plain HTTP to HTTPS.

use axum::Router;
use axum::response::Redirect;
use hyper::http::request::Parts;
use hyper::http::uri::Authority;
use hyper::{StatusCode, header};

pub fn redirect_routes(https_port: u16) -> Router {
    Router::new().fallback(async move |parts: Parts| {
        let host = parts.headers.get(header::HOST).and_then(|host| Authority::try_from(host.as_bytes()).ok());
        let port = if https_port == 443 { String::new() } else { format!(":{https_port}") };
        let path = parts.uri.path_and_query().map(|it| it.as_str()).filter(|it| it.starts_with('/')).unwrap_or("/");
        host.map(|host| Redirect::permanent(&format!("https://{}{port}{path}", host.host())))
            .ok_or(StatusCode::BAD_REQUEST)
    })
}
