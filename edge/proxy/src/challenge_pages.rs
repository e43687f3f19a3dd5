//! The pages of a challenge and of the queue.

use std::sync::LazyLock;

use bytes::Bytes;
use hyper::header::{self, HeaderValue};
use hyper::{Response, StatusCode};
use whorl_protect::Mitigation;
use whorl_schemas::Level;

use crate::pages::{self, ACTION, LEVEL, POLICY, RequestId, escaped};
use crate::proof::{PUZZLES, ZERO_BITS};

/// Both modules as one, since the page may load nothing.
static SCRIPT: LazyLock<String> = LazyLock::new(|| {
    let lines =
        include_str!("../web/proof.js").lines().chain(include_str!("../web/challenge.js").lines()).map(str::trim);
    let is_code =
        |line: &&str| !line.is_empty() && !["import ", "//", "/*", "*"].iter().any(|start| line.starts_with(start));
    lines.filter(is_code).collect::<Vec<_>>().join("\n")
});
const NEEDS_COOKIES: &str = "This check needs cookies. Allow them for this site, then open the page again.";
const FORM_NOT_SENT: &str = "What you sent has not reached the site.";

/// What a page has the browser do.
pub(crate) struct Task {
    /// `None` to wait in the queue.
    pub(crate) level: Option<Level>,
    /// The relative URL that takes the solution. It holds the visitor's query.
    pub(crate) next: String,
    pub(crate) seed: blake3::Hash,
    /// Whether the browser goes on to the page, or stays and is told to go back.
    pub(crate) returns: bool,
    pub(crate) is_sandboxed: bool,
}

impl Task {
    pub(crate) fn page(&self, id: RequestId) -> Response<Bytes> {
        let mut response = match self.level {
            Some(_) => pages::page(StatusCode::FORBIDDEN, "One moment", &self.html(), id),
            None => pages::page(StatusCode::SERVICE_UNAVAILABLE, "The site is busy", &self.html(), id),
        };
        let headers = response.headers_mut();
        headers.insert(ACTION, HeaderValue::from_static(if self.level.is_some() { "challenge" } else { "rate_limit" }));
        headers.insert(LEVEL, HeaderValue::from_static(self.level.unwrap_or(Level::Queue).name()));
        if self.level.is_none() {
            headers.insert(header::RETRY_AFTER, self.wait_seconds().into());
        }
        // The page that it leads to may be a download.
        let more = if self.is_sandboxed { "sandbox allow-scripts allow-downloads" } else { "connect-src 'self'" };
        let policy = HeaderValue::try_from(format!("{POLICY} 'self'; {more}")).expect("it is made of constants");
        headers.insert(header::CONTENT_SECURITY_POLICY, policy);
        response
    }

    fn wait_seconds(&self) -> u32 {
        Mitigation::Queue.retry_after_seconds().filter(|_| self.level.is_none()).unwrap_or(0)
    }

    fn html(&self) -> String {
        let next = escaped(&self.next);
        let wait = self.wait_seconds();
        let refresh = format!("<meta http-equiv=\"refresh\" content=\"{wait}; url={next}\">");
        let link = format!("<p><a href=\"{next}\" rel=\"nofollow noreferrer\">Continue to the site</a></p>");
        let (text, without_script) = match (self.level, self.returns) {
            (None, false) => return format!("<p>{FORM_NOT_SENT} Go back, wait a moment, and send it again."),
            (None, true) => ("You are in the queue. This page goes on by itself when it is your turn.".into(), refresh),
            (Some(Level::Check), true) => ("Checking your browser.".into(), refresh + &link),
            (Some(Level::Check), false) => {
                (format!("{FORM_NOT_SENT} Go back, and send it again."), format!("<img src=\"{next}\" alt=\"\">"))
            }
            (Some(_), _) => (
                "This check needs JavaScript and cookies. Allow them for this site, then reload the page.".into(),
                String::new(),
            ),
        };
        let count = if self.level >= Some(Level::Proof) { PUZZLES } else { 0 };
        let then = if self.returns { "return" } else { "stay" };
        format!(
            "<p id=\"message\" role=\"status\" data-next=\"{next}\" data-seed=\"{}\" data-bits=\"{ZERO_BITS}\" \
             data-count=\"{count}\" data-wait=\"{wait}\" data-then=\"{then}\">{text}</p>\n\
             <progress max=\"{count}\" value=\"0\" aria-label=\"Progress\" hidden></progress>\n\
             <noscript>{without_script}</noscript>\n<script type=\"module\">{}</script>",
            self.seed, *SCRIPT
        )
    }
}

pub(crate) fn keeps_asking(id: RequestId) -> Response<Bytes> {
    notice(
        "<p role=\"status\">Your browser passed the check, but the site keeps asking. Reload the page to try again.</p>",
        id,
    )
}

/// For a solution that came without the cookie that its challenge set. The browser may refuse cookies, or a proxy may
/// have dropped the header, so the page tries to store the pass itself. It goes on to `next` only if that is given.
pub(crate) fn without_cookies(cookie: Option<&str>, next: Option<&str>, id: RequestId) -> Response<Bytes> {
    let html = format!(
        "<p id=\"message\" role=\"status\" data-cookie=\"{}\" data-page=\"{}\">{NEEDS_COOKIES}</p>\n<script type=\"module\">{}</script>",
        escaped(cookie.unwrap_or_default()),
        escaped(next.unwrap_or_default()),
        include_str!("../web/store.js"),
    );
    notice(&html, id)
}

fn notice(html: &str, id: RequestId) -> Response<Bytes> {
    let mut response = pages::page(StatusCode::FORBIDDEN, "One moment", html, id);
    response.headers_mut().insert(ACTION, HeaderValue::from_static("challenge"));
    response
}
