//! A short name for an agent, such as "Chrome" or "Python requests".

use crate::products::{Role, role};
use crate::tokens::{Token, Tokens, fields};
use crate::{Agent, Family, classify};

const MAX_BYTES: usize = 40;

/// Programs that people know by another name than the one that they send.
const SPELLINGS: [(&str, &str); 10] = [
    ("python-requests", "Python requests"),
    ("python-urllib", "Python urllib"),
    ("python-httpx", "Python httpx"),
    ("aiohttp", "Python aiohttp"),
    ("go-http-client", "Go net/http"),
    ("node", "Node.js"),
    ("okhttp", "OkHttp"),
    ("dalvik", "An Android app"),
    ("headlesschrome", "Headless Chrome"),
    ("windowspowershell", "PowerShell"),
];

/// What `ua` says that it is, without a version.
pub fn name(ua: &str) -> &str {
    match classify(ua) {
        Agent::Browser(Family::Chrome) => "Chrome",
        Agent::Browser(Family::Edge) => "Edge",
        Agent::Browser(Family::Firefox) => "Firefox",
        Agent::Browser(Family::Safari) => "Safari",
        Agent::Browser(Family::Opera) => "Opera",
        Agent::Browser(Family::Samsung) => "Samsung Internet",
        Agent::Browser(Family::InternetExplorer) => "Internet Explorer",
        Agent::Browser(Family::WebView) => "An app's web view",
        Agent::Browser(Family::Other) => "Another browser",
        Agent::Empty => "No agent",
        Agent::Crawler | Agent::Tool | Agent::Other => {
            let name = spelling(ua).or_else(|| own_name(ua)).unwrap_or(ua).trim();
            &name[..name.floor_char_boundary(MAX_BYTES)]
        }
    }
}

fn products(ua: &str) -> impl Iterator<Item = &[u8]> {
    Tokens::new(ua.as_bytes()).filter_map(|token| if let Token::Product(name) = token { Some(name) } else { None })
}

fn spelling(ua: &str) -> Option<&'static str> {
    let known = |name: &[u8]| SPELLINGS.iter().find(|(sent, _)| name.eq_ignore_ascii_case(sent.as_bytes()));
    products(ua).find_map(known).map(|(_, spelling)| *spelling)
}

/// A program that starts as a browser does puts its name after `compatible`, or among the browser's products.
fn own_name(ua: &str) -> Option<&str> {
    let after_compatible = Tokens::new(ua.as_bytes()).find_map(|token| {
        let Token::Comment(comment) = token else { return None };
        let field = fields(comment).skip_while(|field| *field != b"compatible").nth(1)?;
        field.split(|byte| *byte == b'/').next().filter(|_| ua.starts_with("Mozilla"))
    });
    let is_own = |name: &&[u8]| !matches!(*name, b"" | b"Mozilla") && role(name) == Role::Unknown;
    str::from_utf8(after_compatible.or_else(|| products(ua).find(is_own))?).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_what_people_call_the_program() {
        let webkit = "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko)";
        for (ua, expected) in [
            (&*format!("{webkit} Chrome/140.0.0.0 Safari/537.36"), "Chrome"),
            (&format!("{webkit} HeadlessChrome/140.0.0.0 Safari/537.36"), "Headless Chrome"),
            (&format!("{webkit} Chrome/140.0.0.0 Safari/537.36 ExampleBot/1.0"), "ExampleBot"),
            ("Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)", "Googlebot"),
            ("git/2.39.5", "git"),
            ("python-requests/2.32.4", "Python requests"),
            ("Python/3.12 aiohttp/3.9.1", "Python aiohttp"),
            ("Mozilla/5.0", "Mozilla/5.0"),
            ("-", "No agent"),
            (&"é".repeat(100), &"é".repeat(20)),
        ] {
            assert_eq!(name(ua), expected);
        }
    }
}
