//! The pages of a challenge and of the queue.

use std::sync::LazyLock;

use bytes::Bytes;
use hyper::header::HeaderValue;
use hyper::{Response, StatusCode};
use whorl_protect::Mitigation;
use whorl_schemas::Level;

use crate::pages::{Audience, Kind, LEVEL, Language, Notice, escaped};
use crate::proof::{PUZZLES, ZERO_BITS};

/// Both modules as one, since the page may load nothing.
static SCRIPT: LazyLock<String> = LazyLock::new(|| {
    let lines =
        include_str!("../web/proof.js").lines().chain(include_str!("../web/challenge.js").lines()).map(str::trim);
    let is_code =
        |line: &&str| !line.is_empty() && !["import ", "//", "/*", "*"].iter().any(|start| line.starts_with(start));
    lines.filter(is_code).collect::<Vec<_>>().join("\n")
});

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
    pub(crate) fn page(&self, audience: &Audience<'_>) -> Response<Bytes> {
        // The page that it leads to may be a download.
        let more_policy = match self.is_sandboxed {
            true => " 'self'; sandbox allow-scripts allow-downloads",
            false => " 'self'; connect-src 'self'",
        };
        let markup = &self.markup(audience.language);
        tell(audience, self.level, &Notice { markup, more_policy, ..notice(self.level, audience.language) })
    }

    fn markup(&self, language: &Language) -> String {
        let next = escaped(&self.next);
        let wait = wait_seconds(self.level).unwrap_or(0);
        let refresh = format!("<meta http-equiv=\"refresh\" content=\"{wait}; url={next}\">");
        let link = format!("<p><a href=\"{next}\" rel=\"nofollow noreferrer\">{}</a></p>", language.continue_to_site);
        let of_form = |advice| format!("{} {advice}", language.form_not_sent);
        let (text, without_script) = match (self.level, self.returns) {
            (None, false) => return status(&of_form(language.form_wait), &[]),
            (None, true) => (language.queued.into(), refresh),
            (Some(Level::Check), true) => (language.checking.into(), refresh + &link),
            (Some(Level::Check), false) => {
                (of_form(language.form_send_again), format!("<img src=\"{next}\" alt=\"\">"))
            }
            (Some(_), _) => (language.needs_script.into(), String::new()),
        };
        let count = if self.level >= Some(Level::Proof) { PUZZLES } else { 0 };
        let data = [
            ("next", &*self.next),
            ("seed", &self.seed.to_hex()),
            ("bits", &ZERO_BITS.to_string()),
            ("count", &count.to_string()),
            ("wait", &wait.to_string()),
            ("then", if self.returns { "return" } else { "stay" }),
            ("checking", language.checking),
            ("automated", language.automated),
            ("unfinished", language.unfinished),
        ];
        let passed = of_form(language.form_passed);
        let refused = of_form(language.form_needs_cookies);
        let outcomes = if self.returns { &[][..] } else { &[("passed", &*passed), ("refused", &refused)] };
        format!(
            "{}\n<progress id=\"whorl-progress\" max=\"{count}\" value=\"0\" aria-label=\"{}\" hidden></progress>\n\
             <noscript>{without_script}</noscript>\n<script type=\"module\">{}</script>",
            status(&text, &[&data, outcomes].concat()),
            language.progress,
            *SCRIPT
        )
    }
}

/// For a client that asks for JSON, and so runs no page.
pub(crate) fn for_program(level: Option<Level>, audience: &Audience<'_>) -> Response<Bytes> {
    tell(audience, level, &notice(level, audience.language))
}

pub(crate) fn keeps_asking(audience: &Audience<'_>) -> Response<Bytes> {
    let message = audience.language.keeps_asking;
    dead_end(audience, message, &status(message, &[]))
}

/// For a solution that came without the cookie that its challenge set. The browser may refuse cookies, or a proxy may
/// have dropped the header, so the page tries to store the pass itself. It goes on to `next` only if that is given.
/// `has_pass` says whether the request brought an earlier pass, good or not.
pub(crate) fn without_cookies(
    cookie: Option<&str>,
    next: Option<&str>,
    has_pass: bool,
    audience: &Audience<'_>,
) -> Response<Bytes> {
    let Language { needs_cookies, passed, .. } = *audience.language;
    let data = [
        ("cookie", cookie.unwrap_or_default()),
        ("page", next.unwrap_or_default()),
        ("sent", if has_pass { "yes" } else { "" }),
        ("passed", passed),
    ];
    let script = include_str!("../web/store.js");
    let markup = format!("{}\n<script type=\"module\">{script}</script>", status(needs_cookies, &data));
    dead_end(audience, needs_cookies, &markup)
}

fn dead_end(audience: &Audience<'_>, message: &str, markup: &str) -> Response<Bytes> {
    let notice = Notice::new(Kind::Challenge, StatusCode::FORBIDDEN, audience.language.challenge_title, message);
    audience.tell(&Notice { markup, ..notice })
}

fn notice(level: Option<Level>, language: &Language) -> Notice<'static> {
    match level {
        Some(_) => {
            Notice::new(Kind::Challenge, StatusCode::FORBIDDEN, language.challenge_title, language.needs_browser)
        }
        None => Notice {
            action: "rate_limit",
            wait_seconds: wait_seconds(level),
            ..Notice::new(Kind::Challenge, StatusCode::SERVICE_UNAVAILABLE, language.busy_title, language.busy)
        },
    }
}

fn tell(audience: &Audience<'_>, level: Option<Level>, notice: &Notice<'_>) -> Response<Bytes> {
    let mut response = audience.tell(notice);
    response.headers_mut().insert(LEVEL, HeaderValue::from_static(level.unwrap_or(Level::Queue).name()));
    response
}

fn wait_seconds(level: Option<Level>) -> Option<u32> {
    Mitigation::Queue.retry_after_seconds().filter(|_| level.is_none())
}

/// The paragraph that tells the visitor how things stand. A script finds its task and its words in `data`.
fn status(text: &str, data: &[(&str, &str)]) -> String {
    let attributes: String = data.iter().map(|(name, value)| format!(" data-{name}=\"{}\"", escaped(value))).collect();
    format!("<p id=\"whorl-message\" role=\"status\"{attributes}>{}</p>", escaped(text))
}
