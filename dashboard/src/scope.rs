//! The paths that a suggested rule is for: one path, or those around a `*`. All are in the normal form that rules see.

use std::fmt;

/// The start that stands for a slash and a digit. No path has a `#`.
const NUMBERED: &str = "/#";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Scope<'a> {
    Exact(&'a str),
    /// A start and an end, with anything between.
    Around(&'a str, &'a str),
    /// Those that start with a digit and have this ending, such as `/123-lamp.html`.
    Numbered(&'a str),
}

impl<'a> Scope<'a> {
    /// Escaped, it must fit nginx's limit of 4 KiB for a word.
    pub(crate) const MAX_BYTES: usize = 500;

    pub(crate) fn parse(text: &'a str) -> Option<Self> {
        if !text.starts_with('/') || text.len() > Self::MAX_BYTES {
            return None;
        }
        match text.split_once('*') {
            None => Some(Self::Exact(text)),
            Some((NUMBERED, end)) => is_ending(end).then_some(Self::Numbered(end)),
            Some((start, end)) => Some(Self::Around(start, end)),
        }
    }

    /// Those that `path` is in, from the narrowest.
    pub(crate) fn all_of(path: &'a str) -> impl Iterator<Item = Self> {
        let is_usable = path.starts_with('/') && path.len() <= Self::MAX_BYTES && !path.contains('*');
        let scopes = is_usable.then(|| {
            let (folder, name) = path.split_at(path.rfind('/').map_or(0, |slash| slash + 1));
            let top_folder = path[1..].find('/').map(|slash| &path[..slash + 2]);
            let ending = name.rfind('.').map(|dot| &name[dot..]).filter(|it| is_ending(it)).unwrap_or_default();
            let after_number = name.trim_start_matches(|letter: char| letter.is_ascii_digit());
            let groups = match (top_folder, name.find(|letter: char| letter.is_ascii_digit())) {
                (Some(top), _) => [(folder != top).then_some(Self::Around(folder, "")), Some(Self::Around(top, ""))],
                (None, Some(0)) => [
                    (after_number.len() > ending.len()).then_some(Self::Around("/", after_number)),
                    Some(Self::Numbered(ending)),
                ],
                (None, digit) => [
                    digit.map(|at| Self::Around(&path[..=at], "")),
                    (!ending.is_empty()).then_some(Self::Around("/", ending)),
                ],
            };
            [Self::Exact(path)].into_iter().chain(groups.into_iter().flatten())
        });
        scopes.into_iter().flatten()
    }

    pub(crate) fn has(self, path: &str) -> bool {
        match self {
            Self::Exact(wanted) => path == wanted,
            Self::Around(start, end) => path.starts_with(start) && path.ends_with(end),
            Self::Numbered(end) => matches!(path.as_bytes(), [b'/', b'0'..=b'9', ..]) && path.ends_with(end),
        }
    }
}

fn is_ending(text: &str) -> bool {
    text.bytes().all(|byte| byte == b'.' || byte.is_ascii_alphanumeric())
}

impl fmt::Display for Scope<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Exact(path) => f.write_str(path),
            Self::Around(start, end) => write!(f, "{start}*{end}"),
            Self::Numbered(end) => write!(f, "{NUMBERED}*{end}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_in_each_of_its_scopes_and_they_read_back() {
        for (path, expected) in [
            ("/", "/"),
            ("/a/b/c.jpg", "/a/b/c.jpg /a/b/* /a/*"),
            ("/123-product.html", "/123-product.html /*-product.html /#*.html"),
            ("/123", "/123 /#*"),
            ("/item-7.html", "/item-7.html /item-* /*.html"),
            ("/a*b", ""),
            ("a", ""),
        ] {
            assert_eq!(Scope::all_of(path).map(|it| it.to_string()).collect::<Vec<_>>().join(" "), expected);
            assert!(Scope::all_of(path).all(|it| it.has(path) && Scope::parse(&it.to_string()) == Some(it)));
        }
    }
}
