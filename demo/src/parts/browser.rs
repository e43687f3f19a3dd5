//! Browsers: their shares, handshakes and User-Agents.

use fastrand::Rng;

use crate::parts::ja4::{self, Handshakes};
use crate::parts::random::Draw;

#[derive(Clone, Copy, Debug)]
pub enum Browser {
    Chrome,
    ChromeMobile,
    Edge,
    Firefox,
    FirefoxMobile,
    Safari,
    SafariMobile,
}

const WINDOWS: &str = "Windows NT 10.0; Win64; x64";
const MAC: &str = "Macintosh; Intel Mac OS X 10_15_7";
const LINUX: &str = "X11; Linux x86_64";
const PHONES: [&str; 8] =
    ["Pixel 7", "Pixel 8a", "SM-S918B", "SM-A546B", "SM-G991U", "moto g84", "CPH2451", "Redmi Note 12"];

const NEWEST_CHROME: u32 = 140;
const NEWEST_FIREFOX: u32 = 142;
/// Counted in minor releases, seven to a major one: 18.6.
const NEWEST_SAFARI: u32 = 18 * 7 + 6;

impl Browser {
    pub fn draw(rng: &mut Rng) -> Self {
        rng.weighted(&[
            (31, Self::Chrome),
            (24, Self::ChromeMobile),
            (8, Self::Edge),
            (8, Self::Firefox),
            (2, Self::FirefoxMobile),
            (7, Self::Safari),
            (20, Self::SafariMobile),
        ])
    }

    pub fn handshakes(self) -> &'static Handshakes {
        match self {
            Self::Chrome | Self::ChromeMobile | Self::Edge => &ja4::CHROMIUM,
            Self::Firefox | Self::FirefoxMobile => &ja4::GECKO,
            Self::Safari | Self::SafariMobile => &ja4::WEBKIT,
        }
    }

    /// The agent of one of the last few releases.
    pub fn recent_agent(self, rng: &mut Rng) -> String {
        let age = rng.skewed(6);
        self.agent(age, "0.0", "10; K", rng)
    }

    /// The agent of any release of the last years. Chromium's carry a build number and the phone's model.
    pub fn varied_agent(self, rng: &mut Rng) -> String {
        let age = rng.skewed(40);
        let build = format!("{}.{}", 7_339 - 62 * age, rng.u32(40..220));
        let phone = format!("{}; {}", rng.u32(11..=15), rng.pick(&PHONES));
        self.agent(age, &build, &phone, rng)
    }

    fn agent(self, age: u32, build: &str, phone: &str, rng: &mut Rng) -> String {
        let chrome = format!("{}.0.{build}", NEWEST_CHROME - age);
        let firefox = NEWEST_FIREFOX - age;
        let major = (NEWEST_SAFARI - age) / 7;
        let minor = (NEWEST_SAFARI - age) % 7;
        match self {
            Self::Chrome => chromium(rng.weighted(&[(7, WINDOWS), (2, MAC), (1, LINUX)]), &chrome, ""),
            Self::ChromeMobile => chromium(&format!("Linux; Android {phone}"), &chrome, "Mobile "),
            Self::Edge => format!("{} Edg/{chrome}", chromium(WINDOWS, &chrome, "")),
            Self::Firefox => {
                let system = rng.weighted(&[(6, WINDOWS), (2, "Macintosh; Intel Mac OS X 10.15"), (2, LINUX)]);
                format!("Mozilla/5.0 ({system}; rv:{firefox}.0) Gecko/20100101 Firefox/{firefox}.0")
            }
            Self::FirefoxMobile => format!(
                "Mozilla/5.0 (Android {}; Mobile; rv:{firefox}.0) Gecko/{firefox}.0 Firefox/{firefox}.0",
                rng.u32(12..=15)
            ),
            Self::Safari => format!(
                "Mozilla/5.0 ({MAC}) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/{major}.{minor} Safari/605.1.15"
            ),
            Self::SafariMobile => format!(
                "Mozilla/5.0 (iPhone; CPU iPhone OS {major}_{minor} like Mac OS X) AppleWebKit/605.1.15 \
                 (KHTML, like Gecko) Version/{major}.{minor} Mobile/15E148 Safari/604.1"
            ),
        }
    }
}

/// The commonest agent among people, and so the one that impostors copy.
pub fn newest_chrome_on_windows() -> String {
    chromium(WINDOWS, &format!("{NEWEST_CHROME}.0.0.0"), "")
}

fn chromium(system: &str, version: &str, form: &str) -> String {
    format!("Mozilla/5.0 ({system}) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{version} {form}Safari/537.36")
}
