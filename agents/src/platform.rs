//! Reads the comment after `Mozilla/5.0`, in which a browser names the system that it runs on.

use crate::Family;
use crate::tokens::{fields, mentions};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum System {
    /// Windows and macOS.
    Desktop,
    /// Linux and the BSDs on a desktop.
    Unix,
    Android,
    Ios,
    /// Televisions, consoles, readers and the remaining phones.
    Device,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Platform {
    pub(crate) system: System,
    /// The browser, for those that name themselves here instead of in a product.
    pub(crate) browser: Option<Family>,
}

impl Platform {
    /// Returns `None` for a comment that no browser would send.
    pub(crate) fn parse(comment: &[u8]) -> Option<Self> {
        let mut fields = fields(comment);
        let mut platform = match fields.next()? {
            b"compatible" => Self { system: System::Desktop, browser: Some(compatible_browser(fields.next()?)?) },
            first => Self { system: opening_system(first)?, browser: None },
        };
        for field in fields {
            if field.starts_with(b"compatible") {
                return None;
            } else if field.starts_with(b"Android") {
                platform.system = System::Android;
            } else if field.starts_with(b"Trident/") || field.starts_with(b"MSIE") {
                platform.browser = Some(Family::InternetExplorer);
            } else if field == b"wv" {
                platform.browser = Some(Family::WebView);
            } else if starts_with_any(field, DEVICES) {
                platform.system = System::Device;
            }
        }
        Some(platform)
    }
}

#[rustfmt::skip]
const DEVICES: &[&str] = &[
    "BB10", "BlackBerry", "HarmonyOS", "KAIOS", "Maemo", "MeeGo", "NetCast", "Nintendo", "OpenHarmony", "PlayBook",
    "PlayStation", "PLAYSTATION", "SAMSUNG", "Sailfish", "Series", "SMART-TV", "SmartTV", "Symbian", "Tizen", "Web0S",
    "webOS", "Windows CE", "Windows Phone", "Xbox",
];

fn opening_system(field: &[u8]) -> Option<System> {
    const OPENINGS: &[(System, &[&str])] = &[
        (System::Unix, &["X11", "Linux", "Wayland", "Unix", "FreeBSD", "OpenBSD", "NetBSD", "Haiku", "BeOS", "OS/2"]),
        (System::Ios, &["iPhone", "iPad", "iPod"]),
        (System::Android, &["Android"]),
        (System::Desktop, &["Win", "Macintosh", "macOS"]),
        (System::Device, &["Mobile", "Phone", "Tablet", "TV", "New Nintendo"]),
        (System::Device, DEVICES),
    ];
    OPENINGS.iter().find(|(_, names)| starts_with_any(field, names)).map(|&(system, _)| system)
}

/// `(compatible; Name)` is the crawlers' convention. Only a few old browsers share it.
fn compatible_browser(field: &[u8]) -> Option<Family> {
    if field.starts_with(b"MSIE") {
        Some(Family::InternetExplorer)
    } else {
        starts_with_any(field, &["Konqueror/", "iCab", "NetFront/", "OmniWeb/"]).then_some(Family::Other)
    }
}

/// Where an Android agent names the phone's model: the field after the system's version and optional locale.
pub(crate) fn android_model(ua: &[u8]) -> Option<std::ops::Range<usize>> {
    let mut start = 0;
    let mut after_android = false;
    for field in ua.split(|&byte| byte == b';' || byte == b')') {
        let end = start + field.len();
        let is_locale = matches!(field.trim_ascii(), [_, _] | [_, _, b'-' | b'_', _, _]);
        if after_android && !is_locale {
            // A model has no version, whereas `ExampleBot/1.0` does.
            return (!field.contains(&b'/') || mentions(field, "Build/")).then_some(start..end);
        }
        if ua.get(end) == Some(&b')') {
            break;
        }
        after_android |= field.trim_ascii().starts_with(b"Android");
        start = end + 1;
    }
    None
}

fn starts_with_any(field: &[u8], prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| field.starts_with(prefix.as_bytes()))
}
