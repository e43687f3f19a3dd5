//! What a request that is to be scored has beyond its event.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::Error;
use serde::{Deserialize, Deserializer};
use whorl_schemas::wire::Reason;
use whorl_schemas::{Event, Request};

use crate::Skip;
use crate::value::Value;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct Extras {
    query: Option<String>,
    headers: Option<Headers>,
    body: Option<String>,
    /// For a body that is not text, such as a compressed one.
    #[serde(deserialize_with = "from_base64")]
    body_base64: Option<Vec<u8>>,
    ja3: Option<String>,
    http2: Option<String>,
    grease: Option<bool>,
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "`headers` must be a list of objects with a `name` and a `value`")]
enum Headers {
    List(Vec<Header>),
    Object(BTreeMap<String, String>),
}

#[derive(Debug, Deserialize)]
struct Header {
    name: String,
    value: String,
}

fn from_base64<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Vec<u8>>, D::Error> {
    let bytes = Option::<String>::deserialize(deserializer)?.map(|text| BASE64_STANDARD.decode(text));
    bytes.transpose().map_err(|cause| D::Error::custom(format!("`body_base64` is not base64: {cause}")))
}

impl Extras {
    /// Those of the fields above. An object with none of them need not be parsed for them.
    pub(crate) const NAMES: [&str; 7] = ["query", "headers", "body", "body_base64", "ja3", "http2", "grease"];

    /// Takes the query from the request's target, or else from a field of its own, unless it has one already.
    pub(crate) fn find_query(&mut self, target: Option<&str>, apart: Option<&Value<'_>>) {
        let in_target = target.and_then(|target| target.split('#').next()?.split_once('?'));
        let apart = apart.filter(|query| !query.is_unknown()).and_then(Value::as_text);
        self.query = self.query.take().or(in_target.map(|(_, query)| query).or(apart).map(Into::into));
    }

    pub(crate) fn of_json(object: &str) -> Result<Self, Skip> {
        serde_json::from_str(object).map_err(|error| {
            let cause = crate::report::shown(error.to_string().split(" at line ").next().unwrap_or_default());
            Skip::new(Reason::BadField, format!("in query, headers, body, ja3, http2 or grease: {cause}"))
        })
    }

    pub fn with_request<T>(&self, event: &Event<'_>, take: impl FnOnce(&Request<'_>) -> T) -> T {
        let headers: Option<Vec<(&str, &str)>> = self.headers.as_ref().map(|headers| match headers {
            Headers::List(list) => list.iter().map(|header| (&*header.name, &*header.value)).collect(),
            Headers::Object(object) => object.iter().map(|(name, value)| (&**name, &**value)).collect(),
        });
        let mut request = Request::from(event);
        request.query = self.query.as_deref().map(|query| query.strip_prefix('?').unwrap_or(query));
        request.headers = headers.as_deref();
        request.body = self.body_base64.as_deref().or(self.body.as_deref().map(str::as_bytes));
        request.ja3 = self.ja3.as_deref();
        request.http2 = self.http2.as_deref();
        request.grease = self.grease;
        request.ua = request.ua.or(request.header("user-agent"));
        request.host = request.host.or(request.header("host"));
        take(&request)
    }
}
