//! What `training/attack` asks of the crate. Standard input is items, each a 32-bit length and that many bytes. All
//! numbers are little-endian.
//!
//! | Arguments | An item | Output for each |
//! |---|---|---|
//! | `features` | a value | a 16-bit number of windows; for each, a 16-bit number of grams, and the grams |
//! | `rate MODEL` | a value | the highest of each of the three chances, as float32 |
//! | `inspect MODEL` | a JSON array of path, query, referrer and agent | a line of JSON: the result, the cache's counts |

use std::io::{BufWriter, Read, Write};

use anyhow::{Context, Result, bail};
use whorl_attack::{Features, Inspector, Model};
use whorl_schemas::Request;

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
        ["inspect", model] => inspect(&load(model)?, &items, &mut out)?,
        _ => bail!("usage: attack_pipe features | rate MODEL | inspect MODEL"),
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

fn features(values: &[&[u8]], out: &mut impl Write) -> Result<()> {
    let mut features = Features::default();
    for value in values {
        let mut numbers = vec![0];
        features.each_window(value, |grams| {
            numbers[0] += 1;
            numbers.push(grams.len() as u16);
            numbers.extend(grams);
        });
        numbers.iter().try_for_each(|number| out.write_all(&number.to_le_bytes()))?;
    }
    Ok(())
}

fn rate(model: &Model, values: &[&[u8]], out: &mut impl Write) -> Result<()> {
    let mut features = Features::default();
    for value in values {
        let mut windows = Vec::new();
        features.each_window(value, |grams| windows.push(model.predict(grams)));
        let windows: Vec<_> = windows.into_iter().collect::<Option<_>>().context("the model failed")?;
        for kind in 0..3 {
            out.write_all(&windows.iter().map(|chances| chances[kind]).fold(0.0, f32::max).to_le_bytes())?;
        }
    }
    Ok(())
}

fn inspect(model: &Model, requests: &[&[u8]], out: &mut impl Write) -> Result<()> {
    let mut inspector = Inspector::default();
    for json in requests {
        let [path, query, referrer, agent]: [String; 4] = serde_json::from_slice(json)?;
        let headers = [("referer", referrer.as_str())];
        let mut request = Request::default();
        request.path = Some(&*path);
        request.query = Some(&*query);
        request.ua = Some(&*agent);
        request.headers = Some(&headers);
        let attack = inspector.inspect(model, &request);
        writeln!(out, "{}", serde_json::to_string(&(attack, inspector.cache_counts()))?)?;
    }
    Ok(())
}
