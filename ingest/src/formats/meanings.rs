//! What a format's values stand for, such as `HIT` for a cacheable response.

use crate::value::Value;

#[derive(Clone, Debug, Default)]
pub(crate) struct Meanings {
    /// In lower case.
    listed: Vec<(String, Value<'static>)>,
    /// Those of `listed` that a whole number can match, so that it need not be written out.
    wholes: Vec<(u64, Value<'static>)>,
    /// A bit for each length of a text in `listed`, which rules most texts out at once.
    lengths: u64,
    /// What `*` stands for.
    otherwise: Option<Value<'static>>,
}

impl Meanings {
    pub(super) fn new(listed: Vec<(String, Value<'static>)>) -> Self {
        let as_whole = |written: &str| written.parse().ok().filter(|whole: &u64| whole.to_string() == written);
        Self {
            wholes: listed.iter().filter_map(|(written, meant)| Some((as_whole(written)?, meant.clone()))).collect(),
            otherwise: listed.iter().find(|(written, _)| written == "*").map(|(_, meant)| meant.clone()),
            lengths: listed.iter().fold(0, |all, (written, _)| all | bit_of_length(written)),
            listed,
        }
    }

    /// What a value stands for, which is mostly itself.
    #[inline(always)]
    pub(crate) fn of<'a>(&'a self, value: &'a Value<'a>) -> &'a Value<'a> {
        match value {
            _ if self.listed.is_empty() => value,
            Value::Text(text) if self.lengths & bit_of_length(text.trim_ascii()) == 0 => self.unlisted(value),
            Value::Whole(whole) if self.wholes.iter().all(|(written, _)| written != whole) => self.unlisted(value),
            _ => self.look_up(value),
        }
    }

    #[inline(always)]
    fn find(&self, key: &str) -> Option<&Value<'static>> {
        let is_it = |written: &str| {
            written.len() == key.len()
                && written.bytes().zip(key.bytes()).all(|(lower, any)| lower == any.to_ascii_lowercase())
        };
        self.listed.iter().find(|(written, _)| is_it(written)).map(|(_, meant)| meant)
    }

    fn look_up<'a>(&'a self, value: &'a Value<'a>) -> &'a Value<'a> {
        let listed = match value {
            // The text "null" is an agent like any other.
            Value::Text(text) if text == "null" || text == "{}" => None,
            Value::Text(text) => self.find(text.trim_ascii()),
            Value::Whole(whole) => self.wholes.iter().find(|(written, _)| written == whole).map(|it| &it.1),
            Value::Bool(truth) => self.find(if *truth { "true" } else { "false" }),
            Value::Absent | Value::Null => self.find("null"),
            Value::Nested => self.find("{}"),
            Value::Float(_) => self.find(&value.to_string()),
        };
        listed.unwrap_or_else(|| self.unlisted(value))
    }

    #[inline(always)]
    fn unlisted<'a>(&'a self, value: &'a Value<'a>) -> &'a Value<'a> {
        self.otherwise.as_ref().filter(|_| !value.is_unknown() && !matches!(value, Value::Bool(_))).unwrap_or(value)
    }
}

#[inline(always)]
fn bit_of_length(text: &str) -> u64 {
    1 << text.len().min(63)
}
