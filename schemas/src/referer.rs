//! Where a request says that it comes from.

use crate::Request;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Referer {
    NotSent,
    OtherSite,
    SameSite,
}

#[doc(hidden)]
impl<'a> Request<'a> {
    /// The `Referer`; empty if the client sent none.
    #[inline]
    pub fn referer_text(&self) -> Option<&'a str> {
        // A log may hold only some of the headers. Without the agent's, what is missing says nothing.
        self.logged_referer.or_else(|| self.header("referer")).or_else(|| self.header("user-agent").map(|_| ""))
    }

    /// Most logs have no host. Browsers tell other sites only the origin, so a `Referer` then counts as the site's own if
    /// it names a page, or comes with anything but a GET of a page.
    #[inline]
    pub fn referer(&self) -> Option<Referer> {
        let text = self.referer_text()?;
        if text.is_empty() {
            return Some(Referer::NotSent);
        }
        let after_scheme = text.split_once('/').map_or(text, |(_, rest)| rest.trim_start_matches('/'));
        let (authority, path) = after_scheme.split_once('/').unwrap_or((after_scheme, ""));
        let is_same_site = match self.host {
            Some(host) => site_of(host).eq_ignore_ascii_case(site_of(authority)),
            None => !path.is_empty() || self.is_for_static_resource() || self.method.is_some_and(|it| it != "GET"),
        };
        Some(if is_same_site { Referer::SameSite } else { Referer::OtherSite })
    }
}

/// The last two labels, or three where the second is a country's `co` or `com`. A model needs no more exact answer.
fn site_of(authority: &str) -> &str {
    let without_port = authority.rsplit_once(':').filter(|(_, port)| !port.ends_with(']'));
    let host = without_port.map_or(authority, |(host, _)| host).trim_end_matches('.');
    let mut labels = host.rsplit('.');
    let last = labels.next().unwrap_or_default();
    if last.bytes().all(|byte| byte.is_ascii_digit()) {
        return host;
    }
    let is_under_country = last.len() == 2 && labels.next().is_some_and(|second| second.len() <= 3);
    let dot = host.rmatch_indices('.').nth(1 + usize::from(is_under_country));
    let site = dot.map_or(host, |(at, _)| &host[at + 1..]);
    site.strip_prefix("www.").unwrap_or(site)
}

#[cfg(test)]
mod tests {
    use super::Referer::*;
    use super::*;

    #[test]
    fn a_referer_is_the_sites_own_by_its_host_or_else_by_what_it_names() {
        for (host, path, referer, expected) in [
            (Some("shop.example"), "/", "", NotSent),
            (Some("shop.example:8443"), "/", "https://SHOP.example/", SameSite),
            (Some("static.shop.example"), "/a.css", "https://www.shop.example:8443/a", SameSite),
            (Some("shop.example"), "/a.css", "https://shop.example.test/shop.example/", OtherSite),
            (Some("shop.co.uk"), "/", "https://www.shop.co.uk/", SameSite),
            (Some("shop.co.uk"), "/", "https://search.co.uk/", OtherSite),
            (Some("abc.de"), "/", "https://www.abc.de/", SameSite),
            (Some("192.0.2.1"), "/", "http://10.0.2.1/", OtherSite),
            (Some("[2001:db8::1]"), "/", "http://[2001:db8::1]:80/", SameSite),
            (Some("shop.example"), "/", "é", OtherSite),
            (None, "/", "https://search.example/", OtherSite),
            (None, "/", "https://shop.example/cart", SameSite),
            (None, "/a.css", "https://shop.example/", SameSite),
        ] {
            let request = Request { host, path: Some(path), logged_referer: Some(referer), ..Request::default() };
            assert_eq!(request.referer(), Some(expected), "{host:?} {referer}");
        }
    }

    #[test]
    fn a_missing_referer_is_known_only_among_all_headers() {
        let with = |headers| Request { headers: Some(headers), ..Request::default() }.referer();
        assert_eq!(with(&[("accept", "*/*")]), None);
        assert_eq!(with(&[("User-Agent", "a")]), Some(NotSent));
        assert_eq!(with(&[("Referer", "https://search.example/")]), Some(OtherSite));
    }
}
