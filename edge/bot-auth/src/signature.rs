//! A request's signatures, read from its `Signature-Input`, `Signature` and `Signature-Agent`.

use sfv::{BareItem, Dictionary, FieldType, InnerList, Item, ListEntry, Parser};
use whorl_schemas::{Request, Timestamp};

use crate::{DirectoryUrl, Failure};

const TAG: &str = "web-bot-auth";
const AGENT: &str = "signature-agent";
/// Anyone may send these headers, so the work that they cause is bounded.
const MAX_FIELD_BYTES: usize = 8 << 10;
const MAX_SIGNATURES: usize = 4;
const MAX_COMPONENTS: usize = 32;

/// One that has the parameters which Web Bot Auth requires.
pub(crate) struct Signature {
    label: String,
    /// The covered components, and the parameters.
    pub(crate) input: InnerList,
    pub(crate) bytes: Vec<u8>,
    pub(crate) key_id: String,
    pub(crate) created: Timestamp,
    pub(crate) expires: Timestamp,
    pub(crate) algorithm: Option<String>,
    pub(crate) nonce: Option<String>,
}

impl Signature {
    /// Those with the tag of Web Bot Auth, in their order.
    pub(crate) fn all_in(request: &Request<'_>) -> Result<Vec<Result<Self, Failure>>, Failure> {
        let inputs: Dictionary = structured_field(request, "signature-input")?;
        let values: Dictionary = structured_field(request, "signature")?;
        let tagged = inputs.into_iter().filter_map(|(label, input)| match input {
            ListEntry::InnerList(input) if input.params.get("tag").and_then(text) == Some(TAG) => Some((label, input)),
            _ => None,
        });
        let read = tagged.take(MAX_SIGNATURES).map(|(label, input)| {
            let value = values.get(&label).and_then(item).ok_or(Failure::Malformed)?;
            Self::new(label.as_str(), input, value).ok_or(Failure::Malformed)
        });
        Ok(read.collect())
    }

    fn new(label: &str, input: InnerList, value: &Item) -> Option<Self> {
        if input.items.len() > MAX_COMPONENTS {
            return None;
        }
        let string = |name: &str| input.params.get(name).and_then(text).map(String::from);
        let time = |name: &str| {
            let seconds = u64::try_from(i64::from(input.params.get(name)?.as_integer()?)).ok()?;
            Some(Timestamp::from_millis(seconds.saturating_mul(1000)))
        };
        Some(Self {
            label: label.into(),
            bytes: value.bare_item.as_byte_sequence()?.into(),
            key_id: string("keyid")?,
            created: time("created")?,
            expires: time("expires")?,
            algorithm: string("alg"),
            nonce: string("nonce"),
            input,
        })
    }

    /// Without this, whoever is sent the signature could use it on any site.
    pub(crate) fn covers_authority(&self) -> bool {
        self.covered("@authority").chain(self.covered("@target-uri")).next().is_some()
    }

    /// The directory that the signer names as its own. `None` if the request names none.
    pub(crate) fn directory(&self, request: &Request<'_>) -> Result<Option<DirectoryUrl>, Failure> {
        if request.header(AGENT).is_none() {
            return Ok(None);
        }
        // A signer may cover other signers' members too. Its own has its label, or else is the first that it covers.
        let mut members: Vec<_> = self.covered(AGENT).map(|it| it.params.get("key").and_then(text)).collect();
        members.sort_by_key(|member| *member != Some(&self.label));
        let member = *members.first().ok_or(Failure::Scope)?;
        // Earlier drafts have one item in the place of the dictionary.
        let named = match structured_field::<Item>(request, AGENT) {
            Ok(only) if member.is_none() => only,
            _ => {
                let all: Dictionary = structured_field(request, AGENT)?;
                let unlabelled = || all.values().next().filter(|_| member.is_none() && all.len() == 1);
                let own = all.get(member.unwrap_or(&self.label)).or_else(unlabelled);
                own.and_then(item).ok_or(Failure::Malformed)?.clone()
            }
        };
        let url = text(&named.bare_item).ok_or(Failure::Malformed)?;
        url.parse().map(Some).map_err(|_| Failure::UnknownKey)
    }

    fn covered(&self, name: &'static str) -> impl Iterator<Item = &Item> {
        self.input.items.iter().filter(move |component| text(&component.bare_item) == Some(name))
    }
}

/// All lines of a header as one value. `None` if the request lacks it.
pub(crate) fn field(request: &Request<'_>, name: &str) -> Option<String> {
    let lines = request.headers?.iter().filter(|(other, _)| other.eq_ignore_ascii_case(name));
    let values: Vec<_> = lines.map(|(_, value)| value.trim_ascii()).collect();
    // HTTP/2 splits the one header of cookies into several.
    let separator = if name == "cookie" { "; " } else { ", " };
    (!values.is_empty()).then(|| values.join(separator))
}

pub(crate) fn structured_field<T: FieldType>(request: &Request<'_>, name: &str) -> Result<T, Failure> {
    let value = field(request, name).filter(|value| value.len() <= MAX_FIELD_BYTES).ok_or(Failure::Malformed)?;
    Parser::new(&value).parse().map_err(|_| Failure::Malformed)
}

pub(crate) fn text(item: &BareItem) -> Option<&str> {
    item.as_string().map(|string| string.as_str())
}

fn item(entry: &ListEntry) -> Option<&Item> {
    match entry {
        ListEntry::Item(item) => Some(item),
        ListEntry::InnerList(_) => None,
    }
}
