//! The User-Agents of clients that say they are not browsers.

use fastrand::Rng;

use crate::parts::random::Draw;

pub const GOOGLEBOT: &str = "Mozilla/5.0 (compatible; Googlebot/2.1; +http://www.google.com/bot.html)";
pub const GOOGLEBOT_MOBILE: &str = "Mozilla/5.0 (Linux; Android 6.0.1; Nexus 5X Build/MMB29P) \
    AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.7339.127 Mobile Safari/537.36 \
    (compatible; Googlebot/2.1; +http://www.google.com/bot.html)";
pub const BINGBOT: &str = "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; bingbot/2.0; \
    +http://www.bing.com/bingbot.htm) Chrome/116.0.1938.76 Safari/537.36";
pub const GPTBOT: &str =
    "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; GPTBot/1.2; +https://openai.com/gptbot)";
pub const CLAUDEBOT: &str =
    "Mozilla/5.0 AppleWebKit/537.36 (KHTML, like Gecko; compatible; ClaudeBot/1.0; +claudebot@anthropic.com)";
pub const CCBOT: &str = "CCBot/2.0 (https://commoncrawl.org/faq/)";

pub const CRAWLERS: [&str; 6] = [GOOGLEBOT, GOOGLEBOT_MOBILE, BINGBOT, GPTBOT, CLAUDEBOT, CCBOT];

/// The agent of some release of an HTTP library or a command-line tool.
pub fn library(rng: &mut Rng) -> String {
    let minor = rng.u32(..16);
    let patch = rng.u32(..4);
    match rng.u32(..8) {
        0 => format!("curl/8.{minor}.{patch}"),
        1 => format!("python-requests/2.{}.{patch}", 17 + minor),
        2 => format!("Go-http-client/{}", rng.pick(&["1.1", "2.0"])),
        3 => format!("okhttp/4.{minor}.{patch}"),
        4 => format!("axios/1.{minor}.{patch}"),
        5 => format!("Wget/1.{}.{patch}", 10 + minor),
        6 => format!("Python/3.{} aiohttp/3.{minor}.{patch}", rng.u32(8..14)),
        _ => format!("Apache-HttpClient/4.5.{minor} (Java/{}.0.{patch})", rng.pick(&[11, 17, 21])),
    }
}
