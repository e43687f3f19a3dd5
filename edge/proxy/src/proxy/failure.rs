//! Why the edge answers a request itself, other than by a rule.

use std::time::Duration;

use bytes::Bytes;
use hyper::{Response, StatusCode};

use crate::metrics;
use crate::pages::{self, RequestId};

/// Its text is shown to the visitor, and so holds nothing of the request's or the origin's.
#[derive(Clone, Copy, Debug, thiserror::Error)]
pub(super) enum Failure {
    #[error("The request {0}.")]
    BadRequest(&'static str),
    #[error("The request's headers are too many or too long.")]
    HeadTooLarge,
    #[error("The request's body is over the limit of {0} bytes.")]
    BodyTooLarge(u64),
    #[error("The request's body came too slowly.")]
    BodyTooSlow,
    #[error("Too many uploads are under way. Try again in a moment.")]
    TooManyUploads,
    #[error("Too many of your requests are under way. Try again in a moment.")]
    TooManyRequests,
    #[error("No such site.")]
    UnknownHost,
    #[error("The site's own server cannot be reached, or its answer cannot be read.")]
    OriginDown,
    #[error("The site's own server gave no answer for {0:?}.")]
    OriginTimeout(Duration),
}

impl Failure {
    pub(super) fn status(self) -> StatusCode {
        self.status_and_cause().0
    }

    pub(super) fn count(self) {
        metrics::count_failure(self.status_and_cause().1);
    }

    pub(super) fn page(self, id: RequestId) -> Response<Bytes> {
        self.count();
        pages::page(self.status(), self.status().canonical_reason().unwrap_or_default(), &format!("<p>{self}"), id)
    }

    fn status_and_cause(self) -> (StatusCode, &'static str) {
        match self {
            Self::BadRequest(_) => (StatusCode::BAD_REQUEST, "bad_request"),
            Self::HeadTooLarge => (StatusCode::REQUEST_HEADER_FIELDS_TOO_LARGE, "bad_request"),
            Self::BodyTooLarge(_) => (StatusCode::PAYLOAD_TOO_LARGE, "body_too_large"),
            Self::BodyTooSlow => (StatusCode::REQUEST_TIMEOUT, "body_too_slow"),
            Self::TooManyUploads => (StatusCode::SERVICE_UNAVAILABLE, "too_many_uploads"),
            Self::TooManyRequests => (StatusCode::SERVICE_UNAVAILABLE, "too_many_requests"),
            Self::UnknownHost => (StatusCode::MISDIRECTED_REQUEST, "unknown_host"),
            Self::OriginDown => (StatusCode::BAD_GATEWAY, "origin_down"),
            Self::OriginTimeout(_) => (StatusCode::GATEWAY_TIMEOUT, "origin_timeout"),
        }
    }
}
