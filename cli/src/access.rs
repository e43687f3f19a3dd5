//! Tokens and keys, for services and for their clients.

use std::ffi::OsString;
use std::fs::{self, OpenOptions};
use std::io::Write;
use std::net::SocketAddr;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::{env, io};

use anyhow::{Context, Result, anyhow, ensure};
use clap::builder::BoolishValueParser;
pub(crate) use whorl_client::Tokens;
use whorl_client::{Authorities, Hub, PublicKey, TokenSource, Trust};
use whorl_service::access::{Access, Right};

const OWN_TOKEN: &str = "WHORL_TOKEN";
const SHARED_RIGHTS: [Right; 3] = [Right::Write, Right::Read, Right::Admin];

#[derive(clap::Args)]
pub(crate) struct AccessFlags {
    /// Listen beyond loopback without WHORL_WRITE_TOKEN and WHORL_READ_TOKEN
    #[arg(long, env = "WHORL_ALLOW_UNAUTHENTICATED", value_parser = BoolishValueParser::new())]
    allow_unauthenticated: bool,
    /// A domain name under which it is served to those with no token
    #[arg(long, env = "WHORL_ALLOW_HOST", value_name = "NAME", value_delimiter = ',')]
    allow_host: Vec<String>,
}

#[derive(clap::Args)]
pub(crate) struct AuthorityFlags {
    /// The certificates to trust the hub's by, in PEM form [default: the system's]
    #[arg(long, env = "WHORL_CA_FILE", value_name = "FILE")]
    ca_file: Option<PathBuf>,
}

#[derive(clap::Args)]
pub(crate) struct TrustFlags {
    #[command(flatten)]
    authorities: AuthorityFlags,
    /// Take only snapshots and rules that are signed for this Ed25519 key, in PEM form
    #[arg(long, env = "WHORL_PUBLIC_KEY", value_name = "FILE")]
    public_key: Option<PathBuf>,
}

impl AccessFlags {
    /// `rights` are those that the service at `address` would give to anyone if they had no token.
    pub(crate) fn access(&self, address: SocketAddr, tokens: &Tokens, rights: &[Right]) -> Result<Access> {
        let missing: Vec<_> =
            rights.iter().filter(|it| tokens[**it as usize].is_none()).map(|it| it.variable()).collect();
        ensure!(
            address.ip().to_canonical().is_loopback() || self.allow_unauthenticated || missing.is_empty(),
            "anyone who reaches {address} could use it\n  help: set {}, or give --allow-unauthenticated. A hub also takes --require-token",
            missing.join(" and ")
        );
        let is_open = self.allow_unauthenticated && self.allow_host.is_empty();
        Ok(Access::new(tokens, (!is_open).then(|| self.allow_host.clone())))
    }
}

impl AuthorityFlags {
    pub(crate) fn trust(&self) -> Result<Trust> {
        let authorities = self.ca_file.as_deref().map(|path| from_pem(path, Authorities::from_pem)).transpose()?;
        Ok(Trust { authorities, token_source: token_source(), ..trust(client_tokens()?) })
    }
}

impl TrustFlags {
    pub(crate) fn connect(&self, hub: &Hub) -> Result<Hub> {
        let public_key = self.public_key.as_deref().map(|path| from_pem(path, PublicKey::from_pem)).transpose()?;
        Ok(hub.trusting(Trust { public_key, ..self.authorities.trust()? }))
    }
}

fn client_tokens() -> Result<Tokens> {
    match token(OWN_TOKEN)? {
        // The admin's stands in for the others.
        Some(own) => Ok([None, None, Some(own)]),
        None => tokens(),
    }
}

/// `None` unless tokens are in files. A pipe can be read only once.
fn token_source() -> Option<TokenSource> {
    let names = SHARED_RIGHTS.map(Right::variable).into_iter().chain([OWN_TOKEN]);
    let paths: Vec<_> = names.filter_map(|name| variable(&format!("{name}_FILE"))).collect();
    let are_files = !paths.is_empty() && paths.iter().all(|path| Path::new(path).is_file());
    are_files.then_some(|| client_tokens().ok())
}

pub(crate) fn trust([write_token, read_token, admin_token]: Tokens) -> Trust {
    Trust { write_token, read_token, admin_token, ..Trust::default() }
}

pub(crate) fn from_pem<T>(path: &Path, parse: impl FnOnce(&str) -> Result<T, &'static str>) -> Result<T> {
    parse(&text_of(path)?).map_err(|cause| anyhow!("{}: {cause}", path.display()))
}

/// They have no flags, since a command line is there for every user of the machine to read.
pub(crate) fn tokens() -> Result<Tokens> {
    let [write, read, admin] = SHARED_RIGHTS.map(|right| token(right.variable()));
    Ok([write?, read?, admin?])
}

fn variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

fn token(name: &str) -> Result<Option<String>> {
    let (text, place) = match (variable(name), variable(&format!("{name}_FILE"))) {
        (None, None) => return Ok(None),
        (Some(text), None) => (text.display().to_string(), name.into()),
        (None, Some(path)) => (text_of(path.as_ref())?, path.display().to_string()),
        (Some(_), Some(_)) => return Err(anyhow!("both {name} and {name}_FILE are set")),
    };
    sound(&text, &place).map(Some)
}

fn sound(text: &str, place: &str) -> Result<String> {
    let token = text.trim();
    let is_sound = !token.is_empty() && token.bytes().all(|byte| byte.is_ascii_graphic());
    ensure!(is_sound, "{place}: a token is one word of ASCII letters, digits and signs");
    Ok(token.into())
}

/// The one in the file, which is made if it is not there.
pub(crate) fn own_token(path: &Path) -> Result<String> {
    let make = || -> io::Result<()> {
        let unfinished = path.with_extension("unfinished");
        let mut file = OpenOptions::new().write(true).create(true).truncate(true).mode(0o600).open(&unfinished)?;
        writeln!(file, "{}", whorl_client::new_batch_key())?;
        file.sync_all()?;
        fs::rename(unfinished, path)
    };
    if !path.exists() {
        make().with_context(|| path.display().to_string())?;
    }
    sound(&text_of(path)?, &path.display().to_string())
}

pub(crate) fn text_of(path: &Path) -> Result<String> {
    let bytes = fs::read(path).with_context(|| path.display().to_string())?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into())
}
