//! Adds what a real browser did to a file of browsers. It takes nothing out, and keeps the comments.

use toml_edit::{Array, DocumentMut, InlineTable, Item, Value, value};
use whorl_agents::classify;
use whorl_schemas::Ja4;

use super::{BUILT_IN, Browsers, Claim, Handshake};

/// Padding and a pre-shared key, which come and go with a hello's length and with resumption.
const OPTIONAL: [&str; 2] = ["0015", "0029"];

/// A real browser's request over HTTP/2.
#[derive(Clone, Debug)]
pub struct Visit {
    pub ua: String,
    pub ja4: Ja4,
    /// `JA4_r`.
    pub raw_ja4: String,
    pub has_grease: bool,
    /// The HTTP/2 signature.
    pub http2: String,
    pub has_client_hints: bool,
}

/// The file's new text, and what was new in words.
pub fn renew(file: &str, visit: &Visit) -> Result<(String, Vec<String>), String> {
    let known = BUILT_IN.with(&Browsers::parse(file.as_bytes())?);
    let family = classify(&visit.ua).family();
    let claim = family.and_then(|family| Claim::of(&known, &visit.ua, family));
    let claim = claim.ok_or("its agent is not that of a browser on Chromium, Gecko or WebKit")?;
    let handshake = Handshake::new(visit.ja4, Some(visit.has_grease));
    check(&known, claim, &handshake)?;

    let document = file.parse().map_err(|error: toml_edit::TomlError| error.to_string())?;
    let mut renewal = Renewal { document, claim, news: Vec::new() };
    renewal.learn_traits(visit, &handshake);
    renewal.learn_hashes(&known, visit, &handshake)?;
    let text = renewal.document.to_string();
    Browsers::parse(text.as_bytes()).map_err(|cause| format!("the file would not be valid with it: {cause}"))?;
    Ok((text, renewal.news))
}

/// What is learnt from a proxy or a changed agent would let every such client pass.
fn check(known: &Browsers, claim: Claim<'_>, handshake: &Handshake) -> Result<(), String> {
    let cause = if claim.engine.makes(handshake) {
        return Ok(());
    } else if known.libraries.contains(&handshake.ciphers()) {
        "its handshake is an HTTP library's"
    } else if known.has_engine_that_makes(handshake) && !claim.is_newer_than_known() {
        "its handshake is another engine's"
    } else if !handshake.is_tls13() {
        "it does not offer TLS 1.3"
    } else {
        return Ok(());
    };
    Err(format!("{cause}; is its agent changed, or does a proxy or an antivirus inspect its TLS?"))
}

struct Renewal<'a> {
    document: DocumentMut,
    claim: Claim<'a>,
    news: Vec<String>,
}

impl Renewal<'_> {
    fn learn_traits(&mut self, visit: &Visit, handshake: &Handshake) {
        let engine = self.claim.engine;
        if let Some((version, [oldest, _])) = self.claim.version.zip(engine.versions)
            && self.claim.is_newer_than_known()
        {
            *self.key("versions") = value(Array::from_iter([oldest, version].map(i64::from)));
            self.news.push(format!("release {version}"));
        }
        if Some(handshake.extension_count()) < engine.min_extensions {
            *self.key("min_extensions") = value(i64::from(handshake.extension_count()));
            self.news.push(format!("only {} extensions", handshake.extension_count()));
        }
        if !visit.has_grease && !engine.may_lack_grease {
            *self.key("may_lack_grease") = value(true);
            self.news.push("no GREASE".into());
        }
        if visit.has_client_hints && !engine.client_hints {
            *self.key("client_hints") = value(true);
            self.news.push("client hints".into());
        }
        let order = visit.http2.rsplit('|').next().unwrap_or_default();
        if !engine.pseudo_headers.contains(order) {
            push(self.key("pseudo_headers"), order.into());
            self.news.push(format!("the pseudo-headers {order}"));
        }
    }

    fn learn_hashes(&mut self, known: &Browsers, visit: &Visit, handshake: &Handshake) -> Result<(), String> {
        let engine = self.claim.engine;
        let ciphers = handshake.ciphers();
        let mut hellos = hellos_in(&visit.raw_ja4).ok_or("its hello has no signature algorithms")?;
        if self.claim.name == "chromium" && known.greased.wrong_forms_of(handshake.extensions()).is_none() {
            push(&mut self.document["greased"], hellos.clone().into());
            self.news.push("its JA4s at a proxy that hashes GREASE".into());
        }
        if engine.ciphers.contains(&ciphers) || engine.exact.has(ciphers, handshake.extensions()) {
            return Ok(());
        }
        let is_shared = known.engines().iter().any(|(_, engine)| engine.ciphers.contains(&ciphers));
        if is_shared || known.android.has_ciphers(ciphers) || known.windows.contains(&ciphers) {
            hellos.insert("ciphers", Array::from_iter([ciphers.to_string()]).into());
            push(self.key("exact"), hellos.into());
            self.news.push(format!("the ciphers {ciphers}, with these extensions only"));
        } else {
            push(self.key("ciphers"), ciphers.to_string().into());
            self.news.push(format!("the ciphers {ciphers}"));
        }
        Ok(())
    }

    fn key(&mut self, key: &str) -> &mut Item {
        &mut self.document[self.claim.name].or_insert(toml_edit::table())[key]
    }
}

fn hellos_in(raw_ja4: &str) -> Option<InlineTable> {
    let mut parts = raw_ja4.split('_').skip(2);
    let extensions: Vec<_> = parts.next()?.split(',').filter(|code| !OPTIONAL.contains(code)).collect();
    let mut hellos = InlineTable::new();
    hellos.insert("extensions", extensions.join(",").into());
    hellos.insert("optional", OPTIONAL.join(",").into());
    hellos.insert("signature_algorithms", Array::from_iter([parts.next()?]).into());
    Some(hellos)
}

/// TOML has two ways to write a list of tables.
fn push(list: &mut Item, new: Value) {
    match (list.or_insert(value(Array::new())), new) {
        (Item::ArrayOfTables(tables), Value::InlineTable(table)) => tables.push(table.into_table()),
        (list, new) => list.as_array_mut().expect("the file has been parsed as browsers").push(new),
    }
}
