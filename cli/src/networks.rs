//! `--trusted-proxy` and `--mmdb`: who the client is, for the commands that serve it or read its requests in a log.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use anyhow::{Result, bail};
use axum::http::HeaderName;
use bytes::Bytes;
use whorl_client::{Feed, Following};
use whorl_networks::{Database, Locator, Slot, TrustedProxies, TrustedProxy};
use whorl_proxy::Forwarding;
use whorl_schemas::check_shrinkage;

#[derive(clap::Args)]
pub(crate) struct NetworkFlags {
    /// Take the client from X-Forwarded-For behind these proxies: addresses, networks, or `private`
    #[arg(long, env = "WHORL_TRUSTED_PROXY", value_name = "NETWORK,...", value_delimiter = ',')]
    #[arg(alias = "trusted-proxies")]
    trusted_proxy: Vec<TrustedProxy>,
    /// An MMDB file of networks, countries or cities, read again when it changes. May be repeated
    #[arg(long, env = "WHORL_MMDB", value_name = "FILE", value_delimiter = ',')]
    mmdb: Vec<PathBuf>,
    #[arg(skip)]
    opened: OnceLock<Networks>,
}

/// The databases of `--mmdb`, which are kept fresh for as long as a clone lives.
#[derive(Clone)]
pub(crate) struct Networks {
    pub(crate) trusted: TrustedProxies,
    pub(crate) locator: Locator,
    feeds: Arc<Vec<Following>>,
}

#[derive(clap::Args)]
pub(crate) struct ForwardingFlags {
    /// The header in which a --trusted-proxy names the client, such as CF-Connecting-IP
    #[arg(long, env = "WHORL_CLIENT_IP_HEADER", default_value = "X-Forwarded-For", value_name = "NAME")]
    #[arg(requires = "trusted_proxy")]
    client_ip_header: HeaderName,
    /// The header in which it says whether the client used HTTPS
    #[arg(long, env = "WHORL_SCHEME_HEADER", default_value = "X-Forwarded-Proto", value_name = "NAME")]
    #[arg(requires = "trusted_proxy")]
    scheme_header: HeaderName,
    /// The header in which it gives the client's JA4. The proxy must replace any that the client sent
    #[arg(long, env = "WHORL_JA4_HEADER", value_name = "NAME", requires = "trusted_proxy")]
    ja4_header: Option<HeaderName>,
}

impl NetworkFlags {
    /// At the start there is nothing to fall back on, so a bad database is an error.
    pub(crate) fn open(&self) -> Result<&Networks> {
        if let Some(networks) = self.opened.get() {
            return Ok(networks);
        }
        let locator = Locator::default();
        let mut feeds = Vec::new();
        for (index, path) in self.mmdb.iter().enumerate() {
            let take = take_database(locator.clone(), Slot::Own(index));
            let following = Feed::File(path.clone()).follow(Database::MAX_FILE_BYTES, take);
            if let Some(trouble) = following.trouble() {
                bail!(trouble);
            }
            feeds.push(following);
        }
        let trusted = TrustedProxies(self.trusted_proxy.clone());
        Ok(self.opened.get_or_init(|| Networks { trusted, locator, feeds: feeds.into() }))
    }
}

impl Networks {
    pub(crate) fn troubles(&self) -> impl Iterator<Item = String> {
        self.feeds.iter().filter_map(Following::trouble)
    }
}

impl ForwardingFlags {
    pub(crate) fn forwarding(&self, networks: &Networks) -> Forwarding {
        Forwarding {
            trusted: networks.trusted.clone(),
            address_header: self.client_ip_header.to_string(),
            scheme_header: self.scheme_header.to_string(),
            ja4_header: self.ja4_header.as_ref().map(ToString::to_string),
        }
    }
}

/// Puts each good version of a database into its slot.
pub(crate) fn take_database(locator: Locator, slot: Slot) -> impl FnMut(Bytes) -> Result<(), String> {
    let mut networks = 0;
    move |file| {
        let database = Database::new(file)?;
        check_shrinkage(networks, database.networks())?;
        networks = database.networks();
        locator.set(slot, Some(database));
        Ok(())
    }
}
