//! The product names that browsers send.

use crate::Family;
use crate::tokens::mentions;

/// What a product's name says about the agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    WebKit,
    Gecko,
    Safari,
    Version,
    /// Chrome or Firefox, which the browsers built on them name as well.
    Base(Family),
    /// A name that only one browser sends.
    Brand(Family),
    /// Part of real browsers' agents that names no browser: a form factor, distribution or add-on.
    Filler,
    Unknown,
}

#[rustfmt::skip]
pub(crate) fn role(name: &[u8]) -> Role {
    match name {
        b"AppleWebKit" | b"AppleWebkit" | b"WebKit" => Role::WebKit,
        b"Gecko" | b"Goanna" => Role::Gecko,
        b"Safari" => Role::Safari,
        b"Version" => Role::Version,
        b"Chrome" | b"Chromium" | b"CriOS" | b"CrMo" => Role::Base(Family::Chrome),
        b"Firefox" | b"FxiOS" => Role::Base(Family::Firefox),

        b"Edg" | b"Edge" | b"EdgA" | b"EdgiOS" => Role::Brand(Family::Edge),
        b"Opera" | b"OPR" | b"OPT" | b"OPX" | b"OPiOS" | b"Coast" => Role::Brand(Family::Opera),
        b"SamsungBrowser" => Role::Brand(Family::Samsung),

        // Built on Chromium.
        b"Avast" | b"AVG" | b"Brave" | b"brave" | b"CCleaner" | b"Dragon" | b"Comodo_Dragon" | b"Ecosia" | b"Falkon"
        | b"Iridium" | b"Iron" | b"Maxthon" | b"MetaSr" | b"Norton" | b"Puffin" | b"CoolNovo" | b"RockMelt"
        | b"Silk" | b"Sleipnir" | b"Vivaldi" | b"Whale" | b"360SE" | b"360EE" | b"2345Explorer"
        // Built on Gecko.
        | b"Basilisk" | b"Camino" | b"Cyberfox" | b"Fennec" | b"Flock" | b"Floorp" | b"Focus" | b"Galeon" | b"IceCat"
        | b"Iceape" | b"Icedragon" | b"IceDragon" | b"Iceweasel" | b"K-Meleon" | b"Klar" | b"LibreWolf" | b"Minefield"
        | b"Mypal" | b"Namoroka" | b"Navigator" | b"Netscape" | b"PaleMoon" | b"SeaMonkey" | b"Shiretoko"
        | b"Waterfox"
        // Built on WebKit, or on an engine of their own.
        | b"Arora" | b"Ddg" | b"DuckDuckGo" | b"Epiphany" | b"iCab" | b"Konqueror" | b"konqueror" | b"Ladybird"
        | b"luakit" | b"Midori" | b"OmniWeb" | b"Otter" | b"QupZilla" | b"rekonq" | b"Servo"
        => Role::Brand(Family::Other),

        b"Mobile" | b"Tablet" | b"like" | b"KHTML" | b"QtWebEngine" | b"MMS"
        | b"Lightning" | b"FirePHP" | b"beta" | b"Beta"
        | b"Ubuntu" | b"Debian" | b"Fedora" | b"SUSE" | b"CentOS" | b"Gentoo" | b"Raspbian" | b"Linux" | b"Mint"
        | b"snap" => Role::Filler,
        // A version set off by a space, a locale, or the Google Toolbar.
        [b'0'..=b'9', b'.', ..] | [b'0'..=b'9', b'0'..=b'9', b'.', ..] | [b'0'..=b'9'] | [_, _, b'-', _, _]
        | [b'G', b'T', b'B', ..] => Role::Filler,

        _ if name.starts_with(b"Silk-Accelerated") => Role::Filler,
        _ if mentions(name, "browser") => Role::Brand(Family::Other),
        _ => Role::Unknown,
    }
}

/// The browsers whose agent opens with their own name instead of `Mozilla`.
#[rustfmt::skip]
pub(crate) fn opening_browser(name: &[u8]) -> Option<Family> {
    match name {
        b"Opera" => Some(Family::Opera),
        b"Safari" | b"MobileSafari" => Some(Family::Safari),
        b"Dillo" | b"ELinks" | b"Links" | b"Lynx" | b"Midori" | b"NetSurf" | b"w3m" => Some(Family::Other),
        _ => mentions(name, "browser").then_some(Family::Other),
    }
}
