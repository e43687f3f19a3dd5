//! From a JSON object of any shape to the values that some format has a name for.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;

use crate::formats::{Name, Names, Record, push_normal};
use crate::value::Value;

/// Adds the values of the object that `text` starts with to `record`, and returns its length.
pub(crate) fn object<'a>(text: &'a str, names: &Names, record: &mut Record<'a>) -> Option<usize> {
    let mut rest = serde_json::Deserializer::from_str(text);
    rest.deserialize_map(Walk { names, path: &mut String::with_capacity(64), record }).ok()?;
    Some(rest.into_iter::<Value>().byte_offset())
}

/// An object, or a list of headers, whose `path` is known.
struct Walk<'w, 'a> {
    names: &'w Names,
    path: &'w mut String,
    record: &'w mut Record<'a>,
}

impl<'a> Walk<'_, 'a> {
    /// Moves `path` to the member `key` of the object whose path has `length` bytes.
    fn enter(&mut self, length: usize, key: &str) -> Option<Name> {
        self.path.truncate(length);
        if length > 0 {
            self.path.push('.');
        }
        push_normal(self.path, key);
        self.names.find_normal(self.path)
    }

    fn add(&mut self, name: Name, json: &'a RawValue, is_nested: bool) -> serde_json::Result<()> {
        let mut json_text = serde_json::Deserializer::from_str(json.get());
        let value = match json.get().as_bytes() {
            [b'{', ..] if self.path == "verdict" => Value::Text(json.get().into()),
            [b'{' | b'[', ..] => Walk { names: self.names, path: self.path, record: self.record }
                .deserialize(&mut json_text)?
                .filter(|_| is_nested)
                .unwrap_or(Value::Nested),
            _ => serde::Deserialize::deserialize(&mut json_text)?,
        };
        self.record.push((name, value));
        Ok(())
    }
}

impl<'a> DeserializeSeed<'a> for Walk<'_, 'a> {
    type Value = Option<Value<'a>>;

    fn deserialize<D: Deserializer<'a>>(self, deserializer: D) -> Result<Self::Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'a> Visitor<'a> for Walk<'_, 'a> {
    /// For a list of plain values, such as those of a repeated header: all of them, as HTTP joins them.
    type Value = Option<Value<'a>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'a>>(mut self, mut members: A) -> Result<Self::Value, A::Error> {
        let length = self.path.len();
        let mut has_others = false;
        while let Some(key) = members.next_key::<Value>()? {
            match self.enter(length, key.as_text().unwrap_or_default()) {
                Some(name) => self.add(name, members.next_value()?, length > 0).map_err(serde::de::Error::custom)?,
                None => {
                    members.next_value::<Value>()?;
                    has_others = true;
                }
            }
        }
        if has_others && length == 0 {
            self.record.push((Name::OTHER, Value::Nested));
        }
        Ok(None)
    }

    fn visit_seq<A: SeqAccess<'a>>(mut self, mut items: A) -> Result<Self::Value, A::Error> {
        #[derive(serde::Deserialize)]
        struct Header<'a> {
            #[serde(borrow, alias = "Name", alias = "key")]
            name: Value<'a>,
            #[serde(borrow, alias = "Value")]
            value: Value<'a>,
        }

        let length = self.path.len();
        let mut joined = None::<Value<'a>>;
        let order_name = self.enter(length, "@names");
        let mut order = String::new();
        while let Some(item) = items.next_element::<&RawValue>()? {
            if !item.get().starts_with('{') {
                let value = serde_json::from_str(item.get()).map_err(serde::de::Error::custom)?;
                joined = Some(match joined {
                    Some(earlier) => earlier.joined(&value),
                    None => value,
                });
            } else if let Ok(header) = serde_json::from_str::<Header>(item.get()) {
                let header_name = header.name.as_text().unwrap_or_default();
                if order_name.is_some() {
                    order.extend([header_name, ","]);
                }
                let Some(name) = self.enter(length, header_name) else { continue };
                match self.record.iter_mut().find(|(other, _)| *other == name) {
                    Some((_, earlier)) => *earlier = std::mem::take(earlier).joined(&header.value),
                    None => self.record.push((name, header.value)),
                }
            }
        }
        self.record.extend(order_name.map(|name| (name, Value::Text(order.into()))));
        Ok(joined)
    }
}
