//! Tells people's apps from other programs that are not browsers, by the device or the player that they name.

use std::sync::LazyLock;

use crate::search::{Boundary, Words};

/// Where a person's app says that it runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum App {
    /// On a computer, a television or a speaker, or nowhere in particular. Such apps bring any TLS library.
    Elsewhere,
    /// On Android or on Apple's HTTP library. Nearly all such apps use their system's TLS.
    Mobile,
}

#[derive(Clone, Copy)]
enum Mark {
    Runs(App),
    /// A player of media, which runs [elsewhere](App::Elsewhere) unless it says more.
    Player,
    /// Players and the services behind them both use these words.
    Media,
    /// Services leave one for the owner of a site. Some apps do too.
    Contact,
}

#[rustfmt::skip]
const MARKS: &[(Mark, Boundary, &[&str])] = &[
    (Mark::Runs(App::Mobile), Boundary::Anywhere, &[
        "android", "dalvik", "okhttp", "exoplayer", "stagefright", "cronet", "iphone", "ipad", "watchos", "tvos",
        "cfnetwork", "alamofire", "applecoremedia",
    ]),
    (Mark::Runs(App::Mobile), Boundary::Alone, &["ios", "ipod"]),
    (Mark::Runs(App::Elsewhere), Boundary::Anywhere, &[
        "mozilla/", "darwin", "windows", "macintosh", "mac os", "macos", "tizen", "webos", "playstation", "xbox",
        "smarttv", "garmin",
    ]),
    (Mark::Runs(App::Elsewhere), Boundary::Alone, &[
        "opera", "phone", "mobile", "tablet", "wear", "tv", "osx", "win32",
    ]),
    (Mark::Player, Boundary::Anywhere, &["player", "podcatcher", "libvlc", "itunes", "chromecast", "sonos"]),
    (Mark::Player, Boundary::Alone, &["roku", "echo", "kodi", "vlc", "mpv"]),
    (Mark::Media, Boundary::Anywhere, &["pod", "cast", "radio", "audio", "music", "listen", "stream"]),
    (Mark::Contact, Boundary::Anywhere, &["http:", "https:", "mailto:", "[at]", "(at)"]),
    (Mark::Contact, Boundary::BeforeHost, &["@"]),
];

/// What an agent's words say for its being an app.
#[derive(Clone, Copy, Default)]
pub(crate) struct Marks {
    pub(crate) runs: Option<App>,
    pub(crate) is_for_media: bool,
    has_contact: bool,
}

impl Marks {
    pub(crate) fn of(ua: &[u8]) -> Self {
        static WORDS: LazyLock<Words<Mark>> = LazyLock::new(|| Words::new(MARKS.iter().copied()));

        let mut marks = Self::default();
        for (mark, _) in WORDS.find_in(ua) {
            match mark {
                Mark::Runs(app) => marks.runs = marks.runs.max(Some(app)),
                Mark::Player => {
                    marks.runs = marks.runs.max(Some(App::Elsewhere));
                    marks.is_for_media = true;
                }
                Mark::Media => marks.is_for_media = true,
                Mark::Contact => marks.has_contact = true,
            }
        }
        marks
    }
}

/// For an agent that is [`Other`](crate::Agent::Other): where it runs, or `None` if it may as well be a service.
///
/// Allocates only on first use.
pub fn app(ua: &str) -> Option<App> {
    let marks = Marks::of(ua.as_bytes());
    marks.runs.filter(|_| !marks.has_contact)
}
