use smallvec::SmallVec;
use whorl_schemas::{Level, Request, SignalValue, Sources, Timestamp};

use super::field::{Field, Form, UriPart};
use super::operand::Operand;
use super::pick::Pick;
use super::uri;
use super::value::{Owned, Value};
use crate::facts::{Facts, LaterScores};

/// On the stack, for twice what servers commonly allow in a line. A longer value goes to the heap: if it were cut,
/// padding would be a way around a rule.
pub(crate) type Buffer = SmallVec<[u8; 16 << 10]>;

/// Reads the fields of one request.
pub(crate) struct Reader<'a> {
    pub(super) facts: &'a Facts<'a>,
    later_scores: LaterScores,
    now: Timestamp,
    /// The normal path, from when it is first asked for.
    path: &'a mut Buffer,
    scratch: &'a mut Buffer,
}

impl<'a> Reader<'a> {
    /// The buffers are empty, and lent because they are too large to move.
    pub(crate) fn new(
        facts: &'a Facts<'a>,
        later_scores: LaterScores,
        now: Timestamp,
        path: &'a mut Buffer,
        scratch: &'a mut Buffer,
    ) -> Self {
        Self { facts, later_scores, now, path, scratch }
    }

    pub(crate) fn lacking(&self) -> Sources {
        self.facts.request.lacking
    }

    pub(crate) fn request(&self) -> &'a Request<'a> {
        &self.facts.request
    }

    /// None if the value is absent.
    pub(crate) fn read(&mut self, operand: &Operand) -> Option<Value<'_>> {
        let facts = self.facts;
        let request = &self.facts.request;
        let text = |text: Option<&'a str>| text.map(|text| Value::Text(text.as_bytes()));
        let value = match &operand.field {
            Field::Host => text(request.host.map(uri::bare_host))?,
            Field::Method => text(request.method)?,
            Field::Version => text(request.protocol.map(|protocol| protocol.name()))?,
            Field::UserAgent => text(request.ua)?,
            Field::Country => text(request.country)?,
            Field::Ja3 => text(request.ja3)?,
            Field::VerifiedCategory => text(facts.bot_category)?,
            Field::ClaimedCategory => text(facts.claimed_category)?,
            Field::BotName => text(facts.bot_name)?,
            Field::AttackScore(index) => Value::Number(facts.attack_scores?[*index].into()),
            Field::LaterAttackScore(index) => Value::Number(self.later_scores?[*index].into()),
            Field::AttackClass => text(facts.attack_class)?,
            Field::Truncated => Value::Flag(facts.is_truncated),
            Field::PassLevel => level(request.pass.map(|pass| pass.level)),
            Field::PassAge => Value::Number(request.ts?.since(request.pass?.issued).as_secs() as f64),
            Field::PassPages => Value::Number(request.pass?.pages.into()),
            Field::GroupShape => text(Some(request.group?.shape).filter(|shape| !shape.is_empty()))?,
            Field::GroupSpared => Value::Flag(request.group.is_some_and(|group| group.spared)),
            Field::GroupLevel => level(request.group.and_then(|group| group.level)),
            Field::GroupNewcomers => Value::Number(request.group?.newcomers as f64),
            Field::GroupFollowRatio => Value::Number(request.group?.follow_ratio?),
            Field::OriginSuffers => Value::Flag(request.group.is_some_and(|group| group.origin_suffers)),
            Field::Address => Value::Address(request.ip?.to_canonical()),
            Field::Asn => Value::Number(request.asn?.into()),
            Field::Score => Value::Number(facts.score?.into()),
            Field::VerifiedBot => Value::Flag(facts.verified_bot),
            Field::StaticResource => Value::Flag(facts.static_resource),
            Field::Signal(index) => match facts.signals?.values()[*index]? {
                SignalValue::Count(count) => Value::Number(count as f64),
                SignalValue::Share(share) => Value::Number(share),
            },
            Field::Seconds => Value::Number((request.ts.unwrap_or(self.now).as_millis() / 1000) as f64),
            Field::Milliseconds => Value::Number((request.ts.unwrap_or(self.now).as_millis() % 1000) as f64),
            // A head that is too large is refused, never cut.
            Field::HeadersTruncated => Value::Flag(false),
            Field::Body(field) => field.read(facts)?,
            Field::RawExtension => Value::Text(uri::extension(request.path?.as_bytes())),
            Field::Uri(UriPart::Path, Form::AsSent) => text(request.path)?,
            Field::Uri(UriPart::Query, Form::AsSent) => text(request.query)?,
            Field::Uri(UriPart::Path, Form::Normal) | Field::Extension => {
                self.normalise_path()?;
                let text = if operand.field == Field::Extension { uri::extension(self.path) } else { &self.path[..] };
                return Some(operand.finish(Value::Text(text), self.scratch));
            }
            Field::Uri(part, form) => return self.assemble(operand, |reader| reader.push_uri(*part, *form)),
            Field::Ja4 => {
                return self.assemble(operand, |reader| request.ja4.map(|ja4| reader.push(&ja4.to_ascii())));
            }
            Field::Joined { header, separator } => {
                return self.assemble(operand, |reader| reader.push_joined(header, separator));
            }
            Field::Header(_) | Field::HeaderNames | Field::HeaderValues | Field::DetectionIds => match operand.pick {
                Pick::Item(index) => self.stored_items(&operand.field)?.nth(index)?,
                // Only `len` takes a whole array.
                _ => Value::Number(self.stored_items(&operand.field)?.count() as f64),
            },
            Field::Place(_)
            | Field::Connection(_)
            | Field::Call(_)
            | Field::Map(..)
            | Field::Parts(_)
            | Field::Languages => {
                return self.read_made(operand);
            }
        };
        Some(self.transform(operand, value))
    }

    pub(super) fn transform(&mut self, operand: &Operand, value: Value<'a>) -> Value<'_> {
        operand.finish(value, self.scratch)
    }

    /// Apart, so that the other fields do not pay for its room on the stack.
    #[inline(never)]
    fn read_made(&mut self, operand: &Operand) -> Option<Value<'_>> {
        let made = match &operand.field {
            Field::Place(field) => field.read(&self.facts.request),
            Field::Connection(field) => field.read(&self.facts.request),
            Field::Call(call) if !call.is_array() => call.evaluate(self),
            _ => self.pick_made(operand),
        };
        match made? {
            Owned::Plain(value) => Some(value),
            Owned::Text(text) => self.assemble(operand, |reader| {
                reader.push(&text);
                Some(())
            }),
        }
    }

    fn assemble(&mut self, operand: &Operand, write: impl FnOnce(&mut Self) -> Option<()>) -> Option<Value<'_>> {
        self.scratch.clear();
        write(self)?;
        if let Some(case) = operand.case {
            case.apply(self.scratch);
        }
        Some(if operand.is_length { Value::Number(self.scratch.len() as f64) } else { Value::Text(self.scratch) })
    }

    fn normalise_path(&mut self) -> Option<()> {
        if self.path.is_empty() {
            uri::write_normal_path(self.facts.request.path?.as_bytes(), self.path);
        }
        Some(())
    }

    fn push(&mut self, text: &[u8]) {
        self.scratch.extend_from_slice(text);
    }

    fn push_uri(&mut self, part: UriPart, form: Form) -> Option<()> {
        let request = &self.facts.request;
        if part == UriPart::Full {
            self.push(if request.is_https() { b"https://" } else { b"http://" });
            self.push(uri::bare_host(request.host?).as_bytes());
            self.scratch.make_ascii_lowercase();
        }
        let query = if part == UriPart::Query { request.query? } else { request.query.unwrap_or_default() };
        if part != UriPart::Query {
            match form {
                Form::AsSent => self.push(request.path?.as_bytes()),
                Form::Normal => self.normalise_path().map(|()| self.scratch.extend_from_slice(self.path))?,
            }
            self.push(if query.is_empty() { b"" } else { b"?" });
        }
        match form {
            Form::AsSent => self.push(query.as_bytes()),
            Form::Normal => uri::push_with_normal_escapes(query.as_bytes(), self.scratch),
        }
        Some(())
    }

    fn push_joined(&mut self, header: &str, separator: &str) -> Option<()> {
        let headers = self.facts.request.headers?.iter().filter(|(name, _)| name.eq_ignore_ascii_case(header));
        for (index, (_, value)) in headers.enumerate() {
            self.push(if index == 0 { b"" } else { separator.as_bytes() });
            self.push(value.as_bytes());
        }
        Some(())
    }
}

fn level(level: Option<Level>) -> Value<'static> {
    Value::Text(level.map_or("none", Level::name).as_bytes())
}
