//! Who the client is: its address behind proxies, its network and its country.

use std::borrow::Cow;

use whorl_networks::{Locator, TrustedProxies};
use whorl_schemas::Event;

#[derive(Debug)]
pub(crate) struct Clients {
    pub(crate) trusted: TrustedProxies,
    pub(crate) locator: Option<Locator>,
}

impl Clients {
    pub(crate) fn unproxy(&self, event: &mut Event<'_>, forwarded_for: &str) {
        let peer = event.ip;
        event.ip = self.trusted.client_behind(peer, forwarded_for.split(','));
        // They describe the proxy.
        if peer.is_some() && event.ip != peer {
            event.asn = None;
            event.country = None;
        }
    }

    /// Fills in what the log did not say.
    #[inline]
    pub(crate) fn locate(&self, event: &mut Event<'_>) {
        if let Some((locator, ip)) = self.locator.as_ref().zip(event.ip)
            && (event.asn.is_none() || event.country.is_none())
        {
            let databases = locator.databases();
            let location = databases.locate(ip);
            event.asn = event.asn.or(location.asn);
            event.country = event.country.take().or(location.country.map(Cow::Borrowed));
        }
    }
}
