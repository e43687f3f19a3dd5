//! What every route of the HTTP API shares: its parameters, its body and its errors.

use std::collections::HashMap;
use std::convert::Infallible;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::str::FromStr;

use axum::Json;
use axum::extract::{FromRequest, FromRequestParts, Query, Request};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde_json::json;

/// Why a request gets no answer. It is sent as `{"error": "…"}`.
#[derive(Debug, thiserror::Error)]
pub enum ApiError {
    #[error("`{name}`: {cause}")]
    Parameter { name: &'static str, cause: String },
    #[error("{0}")]
    Unauthorized(String),
    #[error("{0}")]
    Forbidden(String),
    #[error("{0}")]
    NotFound(String),
    #[error("the hub has just started and is catching up")]
    CatchingUp,
    #[error("{0}")]
    Conflict(String),
    #[error("{0}")]
    TooLarge(String),
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    Internal(String),
}

impl ApiError {
    pub fn parameter(name: &'static str, cause: impl Display) -> Self {
        Self::Parameter { name, cause: cause.to_string() }
    }
}

impl From<tokio::task::JoinError> for ApiError {
    fn from(error: tokio::task::JoinError) -> Self {
        Self::Internal(error.to_string())
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let body = Json(json!({ "error": self.to_string() }));
        match self {
            Self::Parameter { .. } => (StatusCode::BAD_REQUEST, body).into_response(),
            Self::Unauthorized(_) => {
                (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], body).into_response()
            }
            Self::Forbidden(_) => (StatusCode::FORBIDDEN, body).into_response(),
            Self::NotFound(_) => (StatusCode::NOT_FOUND, body).into_response(),
            Self::Conflict(_) => (StatusCode::CONFLICT, body).into_response(),
            Self::TooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, body).into_response(),
            Self::CatchingUp | Self::Unavailable(_) => {
                (StatusCode::SERVICE_UNAVAILABLE, [(header::RETRY_AFTER, "1")], body).into_response()
            }
            Self::Internal(_) => (StatusCode::INTERNAL_SERVER_ERROR, body).into_response(),
        }
    }
}

/// A request's body, whatever its Content-Type says.
pub struct JsonBody<T>(pub T);

impl<S: Sync, T: serde::de::DeserializeOwned> FromRequest<S> for JsonBody<T> {
    type Rejection = ApiError;

    async fn from_request(request: Request, _: &S) -> Result<Self, ApiError> {
        const MAX_BYTES: usize = 2 << 20;
        let bytes = axum::body::to_bytes(request.into_body(), MAX_BYTES).await;
        let bytes =
            bytes.map_err(|_| ApiError::TooLarge(format!("the body broke off, or has over {MAX_BYTES} bytes")))?;
        serde_json::from_slice(&bytes).map(Self).map_err(|error| ApiError::parameter("body", error))
    }
}

/// The query string, read one parameter at a time so that an error can name it.
pub struct Parameters(HashMap<String, String>);

impl<S: Sync> FromRequestParts<S> for Parameters {
    type Rejection = Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Infallible> {
        Ok(Self(Query::try_from_uri(&parts.uri).map(|query| query.0).unwrap_or_default()))
    }
}

impl Parameters {
    /// `None` if it is absent or empty.
    pub fn text(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|text| !text.is_empty())
    }

    pub fn number<T>(&self, name: &'static str, default: T, range: RangeInclusive<T>) -> Result<T, ApiError>
    where
        T: FromStr + PartialOrd + Display,
    {
        let Some(text) = self.text(name) else { return Ok(default) };
        let number = text.parse().ok().filter(|number| range.contains(number));
        number.ok_or_else(|| {
            ApiError::parameter(name, format!("expected a number from {} to {}", range.start(), range.end()))
        })
    }
}
