use std::fmt;
use std::str::FromStr;

use whorl_schemas::span::Span;

/// How far back an analysis looks. Shown as the end of its signals' names: `1h`, `7d`, `all`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    Minutes(u32),
    All,
}

impl Window {
    pub const HOUR: Self = Self::Minutes(Span::MINUTES);

    pub(crate) fn minutes(self) -> u32 {
        if let Self::Minutes(minutes) = self { minutes } else { u32::MAX }
    }
}

impl FromStr for Window {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let text = text.to_ascii_lowercase();
        let minutes = [('m', 1), ('h', 60), ('d', 1440)].into_iter().find_map(|(unit, minutes)| {
            text.strip_suffix(unit)?.parse::<u32>().ok().filter(|count| *count > 0)?.checked_mul(minutes)
        });
        minutes.map(Self::Minutes).or((text == "all").then_some(Self::All)).ok_or("expected 30m, 24h, 7d or all")
    }
}

impl fmt::Display for Window {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::All => f.write_str("all"),
            Self::Minutes(minutes) if minutes > 2880 && minutes % 1440 == 0 => write!(f, "{}d", minutes / 1440),
            Self::Minutes(minutes) if minutes % 60 == 0 => write!(f, "{}h", minutes / 60),
            Self::Minutes(minutes) => write!(f, "{minutes}m"),
        }
    }
}
