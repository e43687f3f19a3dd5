//! Decides whether an agent has the shape of a real browser's.
//!
//! Nearly all browsers send `Mozilla/5.0 (platform) engine products…`. Desktop browsers use few product names, so
//! an unknown one there marks a program dressed as a browser. On phones, any app may add its name to its web view's
//! agent, so an unknown one there marks an in-app browser.

use crate::Family;
use crate::platform::{Platform, System};
use crate::products::{Role, opening_browser, role};
use crate::tokens::{Token, Tokens, fields, mentions};

/// The browser that `ua` claims to be, or `None` if no browser sends an agent of this shape.
pub(crate) fn browser_family(ua: &[u8]) -> Option<Family> {
    let mut tokens = Tokens::new(ua);
    match tokens.next()? {
        Token::Product(b"Mozilla") => mozilla(tokens),
        // Dillo sends nothing but its name and version.
        Token::Product(b"Dillo") => Some(Family::Other),
        // A name alone, such as `Opera/9.80`, is a script's shorthand.
        Token::Product(name) if tokens.next().is_some() => opening_browser(name).or_else(|| feature_phone(ua)),
        _ => feature_phone(ua),
    }
}

fn mozilla(mut tokens: Tokens) -> Option<Family> {
    let Token::Comment(comment) = tokens.next()? else { return None };
    let platform = Platform::parse(comment)?;
    let products = Products::read(tokens)?;

    let has_engine = products.webkit || products.gecko || products.brand.or(platform.browser).is_some();
    let is_desktop = matches!(platform.system, System::Desktop | System::Unix);
    // Small browsers often send a second name, for their engine or their maker.
    let is_small_browser = products.brand == Some(Family::Other);
    if !has_engine || (is_desktop && products.unknown && !is_small_browser) {
        return None;
    }
    Some(products.brand.or(platform.browser).unwrap_or_else(|| products.unbranded_family(platform.system)))
}

/// Feature phones open with their model, and name their browser or their Java profile later.
fn feature_phone(ua: &[u8]) -> Option<Family> {
    if mentions(ua, "Opera Mini") || mentions(ua, "Opera Mobi") {
        return Some(Family::Opera);
    }
    ["MIDP-", "UCWEB", "NetFront/", "WAP Browser"].iter().any(|mark| mentions(ua, mark)).then_some(Family::Other)
}

/// What follows the platform comment.
#[derive(Debug, Default)]
struct Products {
    webkit: bool,
    gecko: bool,
    safari: bool,
    version: bool,
    base: Option<Family>,
    brand: Option<Family>,
    unknown: bool,
}

impl Products {
    /// Returns `None` if a comment holds something that no browser on any system puts there.
    fn read(tokens: Tokens) -> Option<Self> {
        let mut products = Self::default();
        let mut previous = Role::Filler;
        for token in tokens {
            match token {
                Token::Product(name) => {
                    previous = role(name);
                    products.add(previous);
                }
                Token::Comment(comment) if is_signed(comment) => return None,
                // Vendors annotate their own products; none annotates `Safari/537.36`.
                Token::Comment(_) => products.unknown |= previous == Role::Safari,
            }
        }
        Some(products)
    }

    fn add(&mut self, role: Role) {
        match role {
            Role::WebKit => self.webkit = true,
            Role::Gecko => self.gecko = true,
            Role::Safari => self.safari = true,
            Role::Version => self.version = true,
            Role::Base(family) => self.base = Some(family),
            Role::Brand(family) => self.brand = self.brand.or(Some(family)),
            Role::Filler => {}
            Role::Unknown => self.unknown = true,
        }
        // Gecko's format reserves the place before the browser's name for whoever built or bundled it.
        let first_name = self.base.is_some() != self.brand.is_some();
        if self.gecko && first_name && matches!(role, Role::Base(_) | Role::Brand(_)) {
            self.unknown = false;
        }
    }

    fn unbranded_family(&self, system: System) -> Family {
        match (system, self.base) {
            (System::Android | System::Ios, _) if self.unknown && self.webkit => Family::WebView,
            // Before the `wv` field, Android's web view differed from Chrome only by its `Version/4.0`.
            (System::Android, Some(Family::Chrome)) if self.version => Family::WebView,
            (_, Some(family)) => family,
            (System::Ios | System::Desktop, None) if self.safari => Family::Safari,
            (System::Ios, None) => Family::WebView,
            (_, None) => Family::Other,
        }
    }
}

/// Crawlers sign a borrowed agent with `(compatible; Name)` or `(KHTML, like Gecko; Name)`.
fn is_signed(comment: &[u8]) -> bool {
    match comment.strip_prefix(b"KHTML, like Gecko") {
        Some(rest) => !rest.trim_ascii().is_empty() && !rest.starts_with(b", Safari/"),
        None => fields(comment).next() == Some(b"compatible"),
    }
}
