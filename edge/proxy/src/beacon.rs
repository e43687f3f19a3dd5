//! The beacon, which tells a browser from a scraper where the site's assets do not.
//!
//! A `Link` header has the browser preload it. That needs no script, no cookie and no change to the page, and is the
//! same for every visitor, so pages stay cacheable.

use hyper::header::HeaderValue;
use whorl_protect::Content;
use whorl_schemas::Request;

pub(crate) const PATH: &str = "/.whorl/beacon";

/// Each way to ask for it, with the directives of a security policy that govern it, from the most specific.
const LINKS: [(&str, &[&str]); 3] = [
    ("</.whorl/beacon>; rel=preload; as=image", &["img-src", "default-src"]),
    ("</.whorl/beacon>; rel=preload; as=style", &["style-src-elem", "style-src", "default-src"]),
    ("</.whorl/beacon>; rel=preload; as=fetch; crossorigin", &["connect-src", "default-src"]),
];
pub(crate) const USUAL_LINK: HeaderValue = HeaderValue::from_static(LINKS[0].0);
/// Frameworks call a webhook's "OK" HTML too.
const MAX_RECEIPT_BYTES: u64 = 512;

/// What an answer holds and, if it is a page, the link that its policy allows.
pub(crate) fn examine<'a, I: Iterator<Item = &'a str>>(
    values_of: impl Fn(&'static str) -> I,
    is_post: bool,
) -> (Content, Option<&'static str>) {
    let text = |name| values_of(name).next().unwrap_or_default();
    let media_type = text("content-type").split(';').next().unwrap_or_default().trim();
    let is_html = ["text/html", "application/xhtml+xml"].iter().any(|html| html.eq_ignore_ascii_case(media_type));
    let is_receipt = is_post && text("content-length").parse().is_ok_and(|bytes: u64| bytes < MAX_RECEIPT_BYTES);
    if !is_html || is_receipt || text("content-disposition").starts_with("attachment") {
        return (Content::Other, None);
    }
    let policies = || values_of("content-security-policy").flat_map(|value| value.split(','));
    match LINKS.iter().find(|(_, directives)| policies().all(|policy| allows_own_site(policy, directives))) {
        Some((link, _)) => (Content::Page, Some(link)),
        None => (Content::SealedPage, None),
    }
}

fn allows_own_site(policy: &str, directives: &[&str]) -> bool {
    let sources_of = |name: &&str| {
        policy.split(';').find_map(|directive| {
            let mut words = directive.split_ascii_whitespace();
            words.next()?.eq_ignore_ascii_case(name).then_some(words)
        })
    };
    let is_own = |source: &str| ["'self'", "*", "https:"].iter().any(|own| own.eq_ignore_ascii_case(source));
    directives.iter().find_map(sources_of).is_none_or(|mut sources| sources.any(is_own))
}

/// The request for the page that a request for the beacon comes from. It has no path if there is no `Referer`.
pub(crate) fn page_of<'a>(beacon: &Request<'a>) -> Request<'a> {
    let target = beacon.header("referer").and_then(|url| Some(&url[url.match_indices('/').nth(2)?.0..]));
    let mut page = *beacon;
    page.path = target.map(|target| target.split_once('?').map_or(target, |(path, _)| path));
    page.query = target.and_then(|target| Some(target.split_once('?')?.1));
    page
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_link_is_one_that_the_pages_policy_allows() {
        for (policy, kind) in [
            ("frame-ancestors 'none'", Some("image")),
            ("default-src 'none'; IMG-SRC data: 'self'", Some("image")),
            ("default-src 'none'; style-src 'self'", Some("style")),
            ("default-src 'self'; img-src cdn.example, style-src cdn.example", Some("fetch; crossorigin")),
            ("default-src 'none'", None),
        ] {
            let headers = [("content-type", "Text/HTML; charset=utf-8"), ("content-security-policy", policy)];
            let values_of = |name| headers.into_iter().filter(move |it| it.0 == name).map(|it| it.1);
            let (content, link) = examine(values_of, false);
            assert_eq!(link.map(|link| link.split_once("as=").unwrap().1), kind, "{policy}");
            assert_eq!(content, if kind.is_some() { Content::Page } else { Content::SealedPage });
        }
    }
}
