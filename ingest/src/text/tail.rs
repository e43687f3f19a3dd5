//! What is most often appended to a well-known format. `unlabelled::appended` is the plain twin, and reads the rest.

use crate::address::usual_ip;
use crate::formats::{Name, Names, Record};
use crate::search::find;
use crate::value::Value;

/// Looked up once, and not for each line.
pub(crate) struct TailNames {
    labelled_ja4: Option<Name>,
    unlabelled_ja4: Option<Name>,
    forwarded_for: Option<Name>,
}

impl TailNames {
    pub(crate) fn new(names: &Names) -> Self {
        Self {
            labelled_ja4: names.find("ja4"),
            unlabelled_ja4: names.find("tls.client.ja4"),
            forwarded_for: names.find("forwarded_for"),
        }
    }

    /// Reads dashes, addresses and one JA4, quoted or not. It adds nothing if there is anything else.
    pub(super) fn read<'a>(&self, mut text: &'a str, record: &mut Record<'a>) -> Option<()> {
        let mut labelled = None;
        let mut unlabelled = None;
        let mut forwarded_for = None;
        while !text.is_empty() {
            text = text.strip_prefix(' ')?;
            let (written, rest) = text.split_at(find(text.as_bytes(), 0, b' ').unwrap_or(text.len()));
            text = rest;
            let value = written.strip_prefix("ja4=");
            let word = value.unwrap_or(written);
            let word = word.strip_prefix('"').and_then(|word| word.strip_suffix('"')).unwrap_or(word);
            match word {
                _ if word != "-" && !is_like_ja4(word) => {
                    usual_ip(word).filter(|_| value.is_none() && !word.contains(':'))?;
                    forwarded_for = forwarded_for.or(Some(word));
                }
                _ if value.is_some() && labelled.is_none() => labelled = Some(word),
                "-" if value.is_none() => unlabelled = unlabelled.or(Some(word)),
                _ if value.is_none() && unlabelled.is_none_or(|earlier| earlier == "-") => unlabelled = Some(word),
                _ => return None,
            }
        }
        let found =
            [(self.labelled_ja4, labelled), (self.forwarded_for, forwarded_for), (self.unlabelled_ja4, unlabelled)];
        record.extend(found.into_iter().filter_map(|(name, text)| Some((name?, Value::Text(text?.into())))));
        Some(())
    }
}

fn is_like_ja4(word: &str) -> bool {
    <&[u8; 36]>::try_from(word.as_bytes()).is_ok_and(|bytes| {
        matches!(bytes, [b't' | b'q' | b'd', _, b'0'..=b'9', b'd' | b'i', b'0'..=b'9', ..])
            && bytes.iter().fold(true, |all, byte| all & (byte.is_ascii_alphanumeric() | (*byte == b'_')))
    })
}
