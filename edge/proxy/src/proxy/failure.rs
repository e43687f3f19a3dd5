//! Why the edge answers a request itself, other than by a rule.

use std::time::Duration;

use bytes::Bytes;
use hyper::{Response, StatusCode};
use whorl_schemas::Request;

use crate::metrics;
use crate::pages::{Kind, Language, Notice, RequestId};
use crate::site::Front;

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
    #[error("No site here has the name that the request asks for.")]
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

    pub(super) fn page(self, id: RequestId, request: &Request<'_>, front: Front<'_>) -> Response<Bytes> {
        self.count();
        let (status, cause) = self.status_and_cause();
        if let Some(entry) = front.entry {
            entry.failed(id, cause);
        }
        let audience = front.audience(request, id);
        let (title, message) = self.title_and_message(audience.language);
        audience.tell(&Notice { detail: &self.to_string(), ..Notice::new(Kind::Error, status, title, message) })
    }

    fn title_and_message(self, language: &Language) -> (&'static str, &'static str) {
        match self {
            Self::BadRequest(_) | Self::HeadTooLarge => (language.not_accepted_title, language.bad_request),
            Self::BodyTooLarge(_) => (language.not_accepted_title, language.too_large),
            Self::BodyTooSlow => (language.not_accepted_title, language.too_slow),
            Self::TooManyUploads | Self::TooManyRequests => (language.busy_title, language.busy),
            Self::UnknownHost => (language.unavailable_title, language.unknown_host),
            Self::OriginDown | Self::OriginTimeout(_) => (language.unavailable_title, language.origin_down),
        }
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
