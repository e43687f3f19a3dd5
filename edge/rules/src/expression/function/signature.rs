//! What each function takes.

use super::Function;
use super::arguments::{Arguments, constant, is_several};
use super::coding::{Base64, Percent};
use super::json::Step;
use super::replace::Replacement;
use super::token::TimedHmac;
use super::transform::Transform;
use crate::expression::field::{Entries, Field, Type};
use crate::expression::literal::{self, Text};
use crate::expression::operand::{Case, Operand};
use crate::expression::pick::Pick;
use crate::expression::value::Owned;
use crate::expression::{refused, spelling};
use crate::mistake::Mistake;

/// Each with an example of its arguments.
pub(in crate::expression) const NAMES: [(&str, &str); 20] = [
    ("cidr", "ip.src, 24, 48"),
    ("cidr6", "ip.src, 48"),
    ("concat", r#"http.host, "/", http.request.method"#),
    ("decode_base64", r#"http.request.cookies["a"][0]"#),
    ("encode_base64", r#"http.host, "up""#),
    ("has_key", r#"http.request.headers, "origin""#),
    ("has_value", r#"http.request.headers.names, "Origin""#),
    ("is_timed_hmac_valid_v0", r#""key", http.request.uri, 3600, http.request.timestamp.sec, 8"#),
    ("join", r#"http.request.headers.names, ",""#),
    ("lookup_json_integer", r#"http.request.body.raw, "items", 0"#),
    ("lookup_json_string", r#"http.request.body.raw, "user", "name""#),
    ("regex_replace", r#"http.host, r"^www\.(.*)", "${1}""#),
    ("remove_bytes", r#"http.host, ".-""#),
    ("remove_query_args", r#"http.request.uri.query, "page""#),
    ("sha256", "http.host"),
    ("split", r#"http.x_forwarded_for, ",", 8"#),
    ("substring", "http.request.uri.path, 0, 5"),
    ("to_string", "ip.src"),
    ("url_decode", r#"http.request.uri.query, "ur""#),
    ("wildcard_replace", r#"http.host, "*.example.com", "${1}", "s""#),
];

type Parsed = Result<(Function, Vec<Operand>), Mistake>;

impl Arguments<'_, '_> {
    pub(super) fn of(&mut self, name: &str) -> Parsed {
        match name {
            "concat" => self.concat(),
            "has_key" => self.has_key(),
            "has_value" => {
                let array = self.operand("an array", is_several)?;
                self.search(array)
            }
            "is_timed_hmac_valid_v0" => self.timed_hmac(),
            "join" => {
                let array = self.operand("an array of strings", |it| is_several(it) && it.kind() == Type::Text)?;
                Ok((Function::Join(self.text()?.bytes), vec![array]))
            }
            "split" => {
                let input = self.single(Type::Text)?;
                let Text { at, bytes: separator } = self.text()?;
                if separator.is_empty() {
                    return Err(self.mistake(at, "the separator is empty"));
                }
                Ok((Function::Split { separator, limit: self.integer(1..=128)? as usize }, vec![input]))
            }
            _ => {
                let input = match name {
                    "cidr" | "cidr6" => self.input(Type::Address)?,
                    "to_string" => self.operand("one value", |operand| !operand.is_array())?,
                    _ => self.input(Type::Text)?,
                };
                Ok((Function::Transform(self.transform(name)?), vec![input]))
            }
        }
    }

    fn transform(&mut self, name: &str) -> Result<Transform, Mistake> {
        const ANY: std::ops::RangeInclusive<i32> = i32::MIN..=i32::MAX;
        Ok(match name {
            "cidr" => {
                Transform::Network { v4_bits: self.integer(1..=32)? as u8, v6_bits: self.integer(1..=128)? as u8 }
            }
            "cidr6" => Transform::Network { v4_bits: 32, v6_bits: self.integer(1..=128)? as u8 },
            "decode_base64" => Transform::DecodeBase64,
            "encode_base64" => {
                let [is_url_safe, is_padded] = self.options(*b"up")?;
                Transform::EncodeBase64(Base64 { is_url_safe, is_padded })
            }
            "lookup_json_integer" => Transform::JsonInteger(self.steps()?),
            "lookup_json_string" => Transform::JsonString(self.steps()?),
            "regex_replace" => Transform::Replace(Replacement::of_regex(self.text()?, self.text()?, self.budget)?),
            "wildcard_replace" => {
                let pattern = self.text()?;
                let template = self.text()?;
                let [is_strict] = self.options(*b"s")?;
                Transform::Replace(Replacement::of_wildcard(pattern, template, is_strict, self.budget)?)
            }
            "remove_bytes" => Transform::RemoveBytes(self.text()?.bytes),
            "remove_query_args" => {
                let mut names = vec![self.text()?.bytes];
                names.extend(self.rest(Self::text)?.into_iter().map(|name| name.bytes));
                Transform::RemoveArguments(names)
            }
            "sha256" => Transform::Sha256,
            "substring" => {
                Transform::Substring(self.integer(ANY)?, self.has_more().then(|| self.integer(ANY)).transpose()?)
            }
            "url_decode" => {
                let [is_recursive, takes_unicode] = self.options(*b"ru")?;
                Transform::UrlDecode(Percent { is_recursive, takes_unicode, plus_is_space: true })
            }
            // `to_string`
            _ => Transform::Append(Vec::new()),
        })
    }

    fn steps(&mut self) -> Result<Vec<Step>, Mistake> {
        let step = |arguments: &mut Self| {
            arguments.advance()?;
            match arguments.is_at_text() {
                true => literal::text(arguments.cursor).map(|key| Step::Key(key.bytes)),
                false => arguments.integer_here(0..=i32::MAX).map(|index| Step::Index(index as usize)),
            }
        };
        let mut steps = vec![step(self)?];
        steps.extend(self.rest(step)?);
        Ok(steps)
    }

    fn concat(&mut self) -> Parsed {
        let first = self.operand("a value", |_| true)?;
        if first.pick == Pick::Each {
            // With a field here, the cost would be its length times the number of items.
            let suffix = self.rest(Self::text)?.into_iter().flat_map(|text| text.bytes).collect();
            return Ok((Function::Transform(Transform::Append(suffix)), vec![first]));
        }
        let (function, mut inputs) = if first.is_array() {
            let suits = |other: &Operand| is_several(other) && other.kind() == first.kind();
            (Function::ConcatArrays, self.rest(|it| it.operand("an array like the first", suits))?)
        } else {
            (Function::ConcatTexts, self.rest(|it| it.operand("one value", |other| !is_several(other)))?)
        };
        inputs.insert(0, first);
        Ok((function, inputs))
    }

    fn has_key(&mut self) -> Parsed {
        self.advance()?;
        let names = match Field::named(self.cursor.word()) {
            Some(Field::Header(_)) => Operand { case: Some(Case::Lower), ..Operand::of(Field::HeaderNames) },
            Some(Field::Map(map, Entries::Of(_))) => Operand::of(Field::Map(map, Entries::Names)),
            _ => {
                let refusal = refused::mistake(self.cursor.word(), self.cursor.at());
                return Err(refusal.unwrap_or_else(|| self.cursor.expected("a map", self.help)));
            }
        };
        self.cursor.advance(self.cursor.word().len());
        let case = names.case;
        let (function, mut inputs) = self.search(names)?;
        inputs[1].case = case.or(inputs[1].case);
        Ok((function, inputs))
    }

    fn search(&mut self, array: Operand) -> Parsed {
        let mut wanted = self.single(array.kind())?;
        if let Some(Function::Constant(value)) = wanted.call().map(|call| &call.function)
            && let Some(text) = value.value().text()
        {
            wanted = constant(Owned::text(spelling::part(&array, text)));
        }
        Ok((Function::HasValue, vec![array, wanted]))
    }

    fn timed_hmac(&mut self) -> Parsed {
        let key = self.text()?;
        let token = self.single(Type::Text)?;
        let lifetime_seconds = self.integer(0..=i32::MAX)?;
        let now = self.single(Type::Number)?;
        let separator_bytes = if self.has_more() { self.integer(0..=i32::MAX)? as usize } else { 0 };
        // It names the alphabet of Base64, and both are read.
        self.options(*b"s")?;
        let hmac = TimedHmac::new(&key.bytes, lifetime_seconds, separator_bytes);
        let hmac = hmac.ok_or_else(|| self.mistake(key.at, "the key is empty"))?;
        Ok((Function::TimedHmac(Box::new(hmac)), vec![token, now]))
    }
}
