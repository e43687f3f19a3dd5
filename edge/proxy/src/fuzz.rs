//! Checks of this crate's private parsers, for `load-tests/fuzz`. Each panics if the parser is at fault.

use std::sync::{Arc, LazyLock};

use hyper::header::{HeaderMap, LOCATION, SET_COOKIE};
use whorl_networks::{TrustedProxies, TrustedProxy};
use whorl_protect::Subject;
use whorl_schemas::{Level, Request, Timestamp};

use crate::arrival::Arrival;
use crate::challenge::Exchange;
use crate::cookies::{self, Scope};
pub use crate::pages::fuzz::template;
use crate::pages::{Pages, PagesConfig, RequestId};
pub use crate::proxy::fuzz::*;
use crate::site::{Front, SiteContext};
use crate::token::Signer;
use crate::{Forwarding, beacon, proof};

/// The headers of trusted proxies, of cookies and of a page's security policy.
pub fn headers(request: &Request<'_>) {
    for name in ["x-forwarded-for", "forwarded", "cloudfront-viewer-address"] {
        let forwarding = Forwarding {
            trusted: TrustedProxies(vec![TrustedProxy::Private]),
            address_header: name.into(),
            scheme_header: name.into(),
            ja4_header: Some("x-ja4".into()),
        };
        for (peer, is_trusted) in [([10, 0, 0, 1], true), ([192, 0, 2, 1], false)] {
            let mut told = *request;
            told.ip = Some(peer.into());
            assert_eq!(forwarding.apply(&mut told), is_trusted);
            assert!(if is_trusted { told.ip.is_some() } else { told.ip == Some(peer.into()) });
        }
    }
    let headers = request.headers.unwrap_or_default();
    let values_of = |name| headers.iter().filter(move |header| header.0 == name).map(|header| header.1);
    std::hint::black_box((beacon::examine(values_of, true), beacon::page_of(request)));

    let kept = cookies::of_the_site(values_of("cookie").map(str::as_bytes));
    let for_origin = [("cookie", str::from_utf8(&kept).expect("it is cut at ASCII"))];
    let mut passed_on = *request;
    passed_on.headers = Some(&for_origin);
    assert_eq!(cookies::passes(&passed_on).next(), None);
}

/// Nothing that a client makes up is a pass or a solution, and the way back never leaves the site.
pub fn challenge(request: &Request<'_>, now: Timestamp) {
    static SIGNER: LazyLock<Signer> = LazyLock::new(|| Signer::new("a secret"));
    static SITE: LazyLock<SiteContext> = LazyLock::new(|| {
        SiteContext::unnamed(Arc::new(Pages::open(&PagesConfig::default()).expect("the built-in pages")))
    });
    let front = Front::of_proxy(request, &SITE, None);
    let exchange = Exchange { signer: &SIGNER, request, front, id: RequestId::new(), now };
    assert_eq!(SIGNER.pass_in(request, now), None);
    assert!(!proof::holds(&proof::seed(""), request.query.unwrap_or_default()));
    if let Some((response, passed)) = exchange.take_solution() {
        assert!(passed.is_none());
        let location = response.headers()[LOCATION].as_bytes();
        assert!(location.starts_with(b"/") && !matches!(location.get(1), Some(b'/' | b'\\')));
    }
    let page = exchange.challenge(Some(Level::Proof), Subject(1));
    assert!(!page.body().windows(5).any(|text| text == b"<fuzz"), "the request's markup is in the page");
    arrival_comes_back(request, exchange.scope());
}

fn arrival_comes_back(request: &Request<'_>, scope: Scope<'_>) {
    let arrival = Arrival::of(request);
    let mut set = HeaderMap::new();
    arrival.hand_over(request, scope, &mut set);
    let headers = [("cookie", set[SET_COOKIE].to_str().expect("it is ASCII")), ("sec-fetch-site", "same-origin")];
    let mut next = *request;
    next.headers = Some(&headers);
    assert_eq!(Arrival::resumed_by(&next, scope), Some(arrival));
}
