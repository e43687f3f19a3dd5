//! What a format's values stand for, such as `HIT` for a cacheable response.

use crate::value::Value;

#[derive(Clone, Debug, Default)]
pub(crate) struct Meanings {
    listed: Vec<(String, Value<'static>)>,
    /// Those of `listed` that a whole number can match, so that it need not be written out.
    wholes: Vec<(u64, Value<'static>)>,
    /// What `*` stands for.
    otherwise: Option<Value<'static>>,
}

impl Meanings {
    pub(super) fn new(listed: Vec<(String, Value<'static>)>) -> Self {
        let as_whole = |written: &str| written.parse().ok().filter(|whole: &u64| whole.to_string() == written);
        Self {
            wholes: listed.iter().filter_map(|(written, meant)| Some((as_whole(written)?, meant.clone()))).collect(),
            otherwise: listed.iter().find(|(written, _)| written == "*").map(|(_, meant)| meant.clone()),
            listed,
        }
    }

    /// What a value stands for, which is mostly itself.
    #[inline(always)]
    pub(crate) fn of<'a>(&'a self, value: &'a Value<'a>) -> &'a Value<'a> {
        if self.listed.is_empty() { value } else { self.look_up(value) }
    }

    fn look_up<'a>(&'a self, value: &'a Value<'a>) -> &'a Value<'a> {
        let find =
            |key: &str| self.listed.iter().find(|(written, _)| written.eq_ignore_ascii_case(key)).map(|it| &it.1);
        let listed = match value {
            // The text "null" is an agent like any other.
            Value::Text(text) if text == "null" || text == "{}" => None,
            Value::Text(text) => find(text.trim_ascii()),
            Value::Whole(whole) => self.wholes.iter().find(|(written, _)| written == whole).map(|it| &it.1),
            Value::Bool(truth) => find(if *truth { "true" } else { "false" }),
            Value::Absent | Value::Null => find("null"),
            Value::Nested => find("{}"),
            Value::Float(_) => find(&value.to_string()),
        };
        let otherwise = || self.otherwise.as_ref().filter(|_| !value.is_unknown() && !matches!(value, Value::Bool(_)));
        listed.or_else(otherwise).unwrap_or(value)
    }
}
