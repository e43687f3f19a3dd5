//! Forward-confirmed reverse DNS, looked up away from the requests.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};
use std::sync::{Arc, PoisonError, RwLock};
use std::thread;
use std::time::{Duration, Instant};

use hickory_resolver::TokioResolver;
use hickory_resolver::config::{NameServerConfig, ResolveHosts, ResolverConfig};
use hickory_resolver::net::NetError;
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::proto::rr::{RData, RecordType};
use tokio::sync::Semaphore;

use crate::{Dns, Error};

/// Anyone can claim to be a bot from ever new addresses, so all of these are bounded.
const MAX_WAITING: usize = 1024;
const MAX_LOOKUPS: usize = 32;
const MAX_ADDRESSES: usize = 50_000;
const MAX_NAMES: usize = 4;
const TIMEOUT: Duration = Duration::from_secs(2);
const KEEP_ANSWER: Duration = Duration::from_secs(3600);
const KEEP_FAILURE: Duration = Duration::from_secs(60);

/// The confirmed names of each address that has any.
pub type CachedNames = BTreeMap<IpAddr, Vec<String>>;

type Cache = RwLock<HashMap<IpAddr, Known>>;

struct Known {
    /// Those that lead back to the address. `None` if no answer has come.
    hosts: Option<Vec<String>>,
    is_pending: bool,
    until: Instant,
}

/// Its thread ends when it is dropped.
pub(crate) struct Names {
    cache: Arc<Cache>,
    wanted: SyncSender<IpAddr>,
}

impl Names {
    pub(crate) fn start(dns: Dns) -> Result<Option<Self>, Error> {
        let refusal = |cause: &dyn std::fmt::Display| Error(format!("DNS: {cause}"));
        let mut builder = match dns {
            Dns::Off => return Ok(None),
            Dns::System => TokioResolver::builder_tokio().map_err(|error| refusal(&error))?,
            Dns::Server(address) => {
                let mut server = NameServerConfig::udp_and_tcp(address.ip());
                server.connections.iter_mut().for_each(|connection| connection.port = address.port());
                let config = ResolverConfig::from_name_servers(vec![server]);
                TokioResolver::builder_with_config(config, TokioRuntimeProvider::default())
            }
        };
        let options = builder.options_mut();
        options.timeout = TIMEOUT;
        options.attempts = 1;
        options.use_hosts_file = ResolveHosts::Never;
        let resolver = builder.build().map_err(|error| refusal(&error))?;
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
        let runtime = runtime.map_err(|error| refusal(&error))?;
        let cache = Arc::<Cache>::default();
        let (wanted, queue) = sync_channel(MAX_WAITING);
        let shared = Arc::clone(&cache);
        let thread = thread::Builder::new().name("whorl-dns".into());
        thread.spawn(move || serve(&runtime, &resolver, &shared, &queue)).map_err(|error| refusal(&error))?;
        Ok(Some(Self { cache, wanted }))
    }

    /// Whether one of the address's names `fits`. `None` if they are not known yet; a later request will find them.
    pub(crate) fn any_of(&self, ip: IpAddr, fits: impl Fn(&str) -> bool) -> Option<bool> {
        let cache = self.cache.read().unwrap_or_else(PoisonError::into_inner);
        let known = cache.get(&ip);
        if known.is_none_or(|known| known.until < Instant::now()) {
            let _ = self.wanted.try_send(ip);
        }
        Some(known?.hosts.as_ref()?.iter().any(|host| fits(host)))
    }

    /// Whether a lookup of `ip` has ended, one way or the other.
    pub(crate) fn is_settled(&self, ip: IpAddr) -> bool {
        self.cache.read().unwrap_or_else(PoisonError::into_inner).get(&ip).is_some_and(|it| !it.is_pending)
    }

    pub(crate) fn wait_for(&self, ip: IpAddr) {
        while !self.is_settled(ip) && self.wanted.send(ip).is_ok() {
            thread::sleep(Duration::from_millis(2));
        }
    }

    pub(crate) fn cached(&self) -> CachedNames {
        let cache = self.cache.read().unwrap_or_else(PoisonError::into_inner);
        let named = cache.iter().filter_map(|(ip, known)| Some((*ip, known.hosts.clone()?)));
        named.filter(|(_, hosts)| !hosts.is_empty()).collect()
    }

    /// They serve at once, and each is looked up again when it is first used.
    pub(crate) fn restore(&self, cached: CachedNames) {
        let mut cache = self.cache.write().unwrap_or_else(PoisonError::into_inner);
        for (ip, hosts) in cached.into_iter().take(MAX_ADDRESSES) {
            cache.entry(ip).or_insert(Known { hosts: Some(hosts), is_pending: false, until: Instant::now() });
        }
    }
}

fn serve(runtime: &tokio::runtime::Runtime, resolver: &TokioResolver, cache: &Arc<Cache>, queue: &Receiver<IpAddr>) {
    let turns = Arc::new(Semaphore::new(MAX_LOOKUPS));
    for ip in queue {
        let mut all = cache.write().unwrap_or_else(PoisonError::into_inner);
        if all.get(&ip).is_some_and(|known| known.until >= Instant::now()) {
            continue;
        }
        if all.len() >= MAX_ADDRESSES {
            // Real bots have names, and are the last to go.
            all.retain(|_, known| known.hosts.as_ref().is_some_and(|hosts| !hosts.is_empty()));
            if all.len() >= MAX_ADDRESSES / 2 {
                all.clear();
            }
        }
        // An old answer stands until a new one comes.
        let hosts = all.remove(&ip).and_then(|known| known.hosts);
        all.insert(ip, Known { hosts: hosts.clone(), is_pending: true, until: Instant::now() + KEEP_FAILURE });
        drop(all);
        let turn = runtime.block_on(Arc::clone(&turns).acquire_owned());
        let resolver = resolver.clone();
        let cache = Arc::clone(cache);
        runtime.spawn(async move {
            let (hosts, keep) =
                confirmed_names(&resolver, ip).await.map_or((hosts, KEEP_FAILURE), |it| (Some(it), KEEP_ANSWER));
            let known = Known { hosts, is_pending: false, until: Instant::now() + keep };
            cache.write().unwrap_or_else(PoisonError::into_inner).insert(ip, known);
            drop(turn);
        });
    }
}

/// Whoever holds an address can give it any name, so a name counts only if it leads back to the address.
async fn confirmed_names(resolver: &TokioResolver, ip: IpAddr) -> Result<Vec<String>, NetError> {
    let records = async |name, kind| match resolver.lookup(name, kind).await {
        Ok(found) => Ok(found.answers().iter().map(|record| record.data.clone()).collect()),
        Err(error) if error.is_no_records_found() => Ok(Vec::new()),
        Err(error) => Err(error),
    };
    let pointers: Vec<RData> = records(hickory_resolver::proto::rr::Name::from(ip), RecordType::PTR).await?;
    let mut hosts = Vec::new();
    for name in pointers
        .into_iter()
        .filter_map(|it| if let RData::PTR(name) = it { Some(name.0) } else { None })
        .take(MAX_NAMES)
    {
        let addresses = records(name.clone(), if ip.is_ipv4() { RecordType::A } else { RecordType::AAAA }).await?;
        // A label may itself hold a dot, which would pass for the end of one.
        let is_plain = name.iter().all(|label| !label.contains(&b'.'));
        if is_plain && addresses.iter().any(|address| address.ip_addr() == Some(ip)) {
            hosts.push(name.to_ascii().trim_end_matches('.').to_ascii_lowercase());
        }
    }
    Ok(hosts)
}
