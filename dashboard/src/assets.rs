//! The files that are built into the binary.

use std::sync::LazyLock;

use axum::extract::Path;
use axum::http::{HeaderValue, header};
use axum::response::{Html, IntoResponse, Response};
use whorl_service::api::ApiError;

/// The page shows what strangers wrote. Should any of it ever become markup, it could still run and load nothing.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

macro_rules! files {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("../web/", $name)))),*] };
}

const FILES: &[(&str, &str)] = files![
    "act.js",
    "answers.js",
    "api.js",
    "app.js",
    "banners.js",
    "breakdown.js",
    "caller.js",
    "certificates.js",
    "changes.js",
    "chart.js",
    "clients.js",
    "crawlers.js",
    "dom.js",
    "draft.js",
    "editor.js",
    "filter.js",
    "fingerprint.js",
    "fingerprints.js",
    "format.js",
    "history.js",
    "icon.svg",
    "kinds.js",
    "next.js",
    "overview.js",
    "parts.js",
    "protection.js",
    "refusals.js",
    "route.js",
    "rule.js",
    "rules.js",
    "search.js",
    "signals.js",
    "style.css",
    "team.js",
    "token.js",
    "typing.js",
    "verdicts.js",
];

/// The view library, which `build.rs` fetches, after its licence.
const PREACT: (&str, &str) = (
    "preact.js",
    concat!(
        "/*\n",
        include_str!(concat!(env!("OUT_DIR"), "/node_modules/preact/LICENSE")),
        "*/\n",
        include_str!(concat!(env!("OUT_DIR"), "/node_modules/preact/dist/preact.mjs")),
    ),
);

pub(crate) async fn page() -> Html<&'static str> {
    Html(include_str!("../web/index.html"))
}

pub(crate) async fn file(Path(name): Path<String>) -> Result<impl IntoResponse, ApiError> {
    let file = FILES.iter().chain([&PREACT]).find(|(known, _)| *known == name);
    let (_, text) = file.ok_or_else(|| ApiError::NotFound("the page has no such file".into()))?;
    let kind = match name.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        _ => "image/svg+xml",
    };
    Ok(([(header::CONTENT_TYPE, kind)], *text))
}

pub(crate) async fn openapi() -> impl IntoResponse {
    static DESCRIPTION: LazyLock<serde_json::Value> = LazyLock::new(|| {
        let mut description: serde_json::Value =
            serde_saphyr::from_str(include_str!("../openapi.yaml")).expect("the tests load it");
        description["info"]["version"] = env!("CARGO_PKG_VERSION").into();
        description
    });
    axum::Json(&*DESCRIPTION)
}

pub(crate) async fn confine(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "no-referrer"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
