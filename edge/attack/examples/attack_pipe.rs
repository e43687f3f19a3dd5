//! What `training/attack` asks of the crate. Standard input is items, each a 32-bit length and that many bytes. All
//! numbers are little-endian. A *value* is one byte for its context, and then its bytes. A *request* is JSON with any
//! of `host`, `path`, `query`, `ua`, `body`, and `headers` as a list of objects with a `name` and a `value`.
//!
//! | Arguments | An item | Output for each |
//! |---|---|---|
//! | `features` | a value | a 16-bit number of windows; for each, a 16-bit number of grams, and the grams |
//! | `rate MODEL` | a value | the highest of each of the five chances, as float32 |
//! | `values` | a request | its values, as items |
//! | `inspect MODEL` | a request | a line of JSON: the result, the cache's counts |

use std::io::{BufWriter, Read, Write};

use anyhow::{Context as _, Result, bail};
use serde::Deserialize;
use whorl_attack::{Context, Features, Inspector, Model, Shape};
use whorl_schemas::Request;

const CONTEXTS: [Context; 6] =
    [Context::Input, Context::Path, Context::Cookie, Context::Referrer, Context::Agent, Context::Header];

fn main() -> Result<()> {
    let mut input = Vec::new();
    std::io::stdin().read_to_end(&mut input)?;
    let items = items(&input).context("the input is cut off")?;
    let mut out = BufWriter::new(std::io::stdout().lock());
    let load = |path: &str| anyhow::Ok(Model::from_bytes(&std::fs::read(path).context(path.to_owned())?)?);
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["features"] => features(&items, &mut out)?,
        ["rate", model] => rate(&load(model)?, &items, &mut out)?,
        ["values"] => values(&items, &mut out)?,
        ["inspect", model] => inspect(&load(model)?, &items, &mut out)?,
        _ => bail!("usage: attack_pipe features | rate MODEL | values | inspect MODEL"),
    }
    Ok(out.flush()?)
}

fn items(mut rest: &[u8]) -> Option<Vec<&[u8]>> {
    let mut items = Vec::new();
    while !rest.is_empty() {
        let length = u32::from_le_bytes(rest.split_off(..4)?.try_into().ok()?);
        items.push(rest.split_off(..length as usize)?);
    }
    Some(items)
}

fn with_context(item: &[u8]) -> Result<(Context, &[u8])> {
    let (&number, value) = item.split_first().context("a value has no context")?;
    Ok((*CONTEXTS.get(usize::from(number)).context("a value has an unknown context")?, value))
}

fn features(items: &[&[u8]], out: &mut impl Write) -> Result<()> {
    let mut features = Features::default();
    for item in items {
        let (context, value) = with_context(item)?;
        let mut numbers = vec![0];
        features.each_window(Shape::FiveKinds, value, context, |grams| {
            numbers[0] += 1;
            numbers.push(grams.len() as u16);
            numbers.extend(grams);
        });
        numbers.iter().try_for_each(|number| out.write_all(&number.to_le_bytes()))?;
    }
    Ok(())
}

fn rate(model: &Model, items: &[&[u8]], out: &mut impl Write) -> Result<()> {
    let mut features = Features::default();
    for item in items {
        let (context, value) = with_context(item)?;
        let mut windows = Vec::new();
        features.each_window(model.shape(), value, context, |grams| windows.push(model.predict(grams)));
        let windows: Vec<_> = windows.into_iter().collect::<Option<_>>().context("the model failed")?;
        for kind in 0..Shape::FiveKinds.kinds() {
            out.write_all(&windows.iter().map(|chances| chances[kind]).fold(0.0, f32::max).to_le_bytes())?;
        }
    }
    Ok(())
}

fn values(requests: &[&[u8]], out: &mut impl Write) -> Result<()> {
    let mut items = Vec::new();
    for json in requests {
        with_request(json, |request| {
            Inspector::each_value(request, |context, value| {
                items.extend((value.len() as u32 + 1).to_le_bytes());
                items.push(context as u8);
                items.extend(value);
            });
        })?;
    }
    Ok(out.write_all(&items)?)
}

fn inspect(model: &Model, requests: &[&[u8]], out: &mut impl Write) -> Result<()> {
    let mut inspector = Inspector::default();
    for json in requests {
        let attack = with_request(json, |request| inspector.inspect(model, request))?;
        writeln!(out, "{}", serde_json::to_string(&(attack, inspector.cache_counts()))?)?;
    }
    Ok(())
}

#[derive(Deserialize)]
struct Record {
    host: Option<String>,
    path: Option<String>,
    query: Option<String>,
    ua: Option<String>,
    body: Option<String>,
    #[serde(default)]
    headers: Vec<Header>,
}

#[derive(Deserialize)]
struct Header {
    name: String,
    value: String,
}

fn with_request<T>(json: &[u8], take: impl FnOnce(&Request<'_>) -> T) -> Result<T> {
    let record: Record = serde_json::from_slice(json)?;
    let headers: Vec<_> = record.headers.iter().map(|header| (&*header.name, &*header.value)).collect();
    let mut request = Request::default();
    request.host = record.host.as_deref();
    request.path = record.path.as_deref();
    request.query = record.query.as_deref();
    request.ua = record.ua.as_deref();
    request.body = record.body.as_deref().map(str::as_bytes);
    request.headers = Some(&headers);
    Ok(take(&request))
}
