//! Puts what the edge has to say into the form that a client asks for.

use std::borrow::Cow;

use bytes::Bytes;
use hyper::header::{self, HeaderValue};
use hyper::{Response, StatusCode};
use serde::Serialize;
use whorl_rules::bare_host;
use whorl_schemas::Request;

use super::template::{Placeholder, Template, push_escaped};
use super::{ACTION, Kind, Language, Pages, REQUEST_ID, RequestId, negotiation};

/// Both end with the sources of images, to which a challenge adds.
const BUILT_IN_POLICY: &str =
    "default-src 'none'; script-src 'unsafe-inline'; style-src 'unsafe-inline'; img-src data:";
const OWNERS_POLICY: &str = "default-src * data: 'unsafe-inline'; object-src 'none'; img-src * data:";

/// The client of one request, on one site.
pub(crate) struct Audience<'a> {
    pub(crate) language: &'static Language,
    pub(crate) wants_json: bool,
    pub(crate) id: RequestId,
    pages: &'a Pages,
    request: &'a Request<'a>,
}

/// What the edge has to say.
pub(crate) struct Notice<'a> {
    pub(crate) kind: Kind,
    pub(crate) status: StatusCode,
    pub(crate) action: &'static str,
    pub(crate) title: &'a str,
    pub(crate) message: &'a str,
    /// In English, for whoever looks into it.
    pub(crate) detail: &'a str,
    pub(crate) wait_seconds: Option<u32>,
    /// The working part of a challenge, which shows its own message.
    pub(crate) markup: &'a str,
    /// What that needs beyond the usual security policy.
    pub(crate) more_policy: &'a str,
}

#[derive(Serialize)]
struct Json<'a> {
    status: u16,
    action: &'a str,
    request_id: &'a str,
    message: &'a str,
    detail: Option<&'a str>,
    retry_after: Option<u32>,
    wait: Option<String>,
    contact: Option<&'a str>,
}

impl<'a> Notice<'a> {
    pub(crate) fn new(kind: Kind, status: StatusCode, title: &'a str, message: &'a str) -> Self {
        let action = match kind {
            Kind::Block => "block",
            Kind::RateLimit => "rate_limit",
            Kind::Challenge => "challenge",
            Kind::Error => "error",
        };
        Self { kind, status, action, title, message, detail: "", wait_seconds: None, markup: "", more_policy: "" }
    }
}

impl<'a> Audience<'a> {
    pub(crate) fn new(pages: &'a Pages, request: &'a Request<'a>, id: RequestId) -> Self {
        Self {
            language: negotiation::language(request),
            wants_json: negotiation::wants_json(request),
            id,
            pages,
            request,
        }
    }

    pub(crate) fn tell(&self, notice: &Notice<'_>) -> Response<Bytes> {
        let template = &self.pages.templates[notice.kind as usize];
        let id = self.id.to_string();
        let (content_type, body) = match self.wants_json {
            true => ("application/json", self.json(notice, &id)),
            false => ("text/html; charset=utf-8", self.html(template, notice, &id)),
        };
        let policy = if template.is_owners { OWNERS_POLICY } else { BUILT_IN_POLICY };
        let policy = match notice.more_policy {
            "" => HeaderValue::from_static(policy),
            more => HeaderValue::try_from([policy, more].concat()).expect("it is made of constants"),
        };
        let mut response = Response::builder()
            .status(notice.status)
            .header(header::CONTENT_TYPE, HeaderValue::from_static(content_type))
            .header(header::CONTENT_SECURITY_POLICY, policy)
            .header(header::CACHE_CONTROL, HeaderValue::from_static("no-store"))
            .header(header::REFERRER_POLICY, HeaderValue::from_static("no-referrer"))
            .header(REQUEST_ID, id);
        if self.wants_json || template.is_translated() {
            response = response.header(header::CONTENT_LANGUAGE, HeaderValue::from_static(self.language.tag));
        }
        // The header says that a verdict refused the request.
        if notice.kind != Kind::Error {
            response = response.header(ACTION, HeaderValue::from_static(notice.action));
        }
        if let Some(seconds) = notice.wait_seconds {
            response = response.header(header::RETRY_AFTER, seconds);
        }
        response.body(body.into()).expect("its headers are constants and digits")
    }

    fn json(&self, notice: &Notice<'_>, id: &str) -> String {
        let json = Json {
            status: notice.status.as_u16(),
            action: notice.action,
            request_id: id,
            message: notice.message,
            detail: Some(notice.detail).filter(|detail| !detail.is_empty()),
            retry_after: notice.wait_seconds,
            wait: self.wait(notice),
            contact: self.pages.contact.as_ref().map(|contact| contact.text.as_str()),
        };
        serde_json::to_string(&json).expect("it is made of texts and numbers") + "\n"
    }

    fn html(&self, template: &Template, notice: &Notice<'_>, id: &str) -> String {
        let language = self.language;
        template.render(notice.markup.len(), |placeholder, html| {
            let text: Cow<'_, str> = match placeholder {
                Placeholder::Challenge => return html.push_str(notice.markup),
                Placeholder::Message if !notice.markup.is_empty() => return,
                Placeholder::Message => notice.message.into(),
                Placeholder::Title => notice.title.into(),
                Placeholder::Detail => notice.detail.into(),
                Placeholder::Wait => self.wait(notice).unwrap_or_default().into(),
                Placeholder::Status => notice.status.as_str().into(),
                Placeholder::Action => notice.action.into(),
                Placeholder::RequestId => id.into(),
                Placeholder::RequestIdLabel => language.request_id_label.into(),
                Placeholder::ContactLabel => language.contact_label.into(),
                Placeholder::Lang => language.tag.into(),
                Placeholder::Dir => language.direction.into(),
                Placeholder::Host => self.host().into(),
                Placeholder::Ip => self.request.ip.map(|ip| ip.to_string()).unwrap_or_default().into(),
            };
            push_escaped(html, &text);
        })
    }

    fn wait(&self, notice: &Notice<'_>) -> Option<String> {
        notice.wait_seconds.map(|seconds| self.language.wait(seconds))
    }

    /// Only a plain name or address, which is harmless even where a template puts it into a script or a URL.
    fn host(&self) -> &str {
        const MAX_NAME_BYTES: usize = 253;
        let host = bare_host(self.request.host.unwrap_or_default());
        let is_plain = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_[:]".contains(&byte));
        if is_plain && host.len() <= MAX_NAME_BYTES { host } else { "" }
    }
}
