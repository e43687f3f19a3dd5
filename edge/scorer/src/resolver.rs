//! The thread that does forward-confirmed reverse DNS.

use std::net::IpAddr;
use std::sync::mpsc::Receiver;
use std::sync::{Arc, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use hickory_resolver::TokioResolver;
use hickory_resolver::config::{NameServerConfig, ResolveHosts, ResolverConfig};
use hickory_resolver::net::NetError;
use hickory_resolver::net::runtime::TokioRuntimeProvider;
use hickory_resolver::proto::rr::{RData, RecordType};
use tokio::sync::Semaphore;

use crate::dns::{Cache, Known, MAX_ADDRESSES};
use crate::{Dns, Error};

const MAX_LOOKUPS: usize = 32;
const MAX_NAMES: usize = 4;
const TIMEOUT: Duration = Duration::from_secs(2);
const KEEP_ANSWER: Duration = Duration::from_secs(3600);
const KEEP_FAILURE: Duration = Duration::from_secs(60);

/// Looks up each address of `queue` into `cache`, until the queue's sender is dropped.
pub(crate) fn start(dns: Dns, cache: Arc<Cache>, queue: Receiver<IpAddr>) -> Result<(), Error> {
    let failure = |cause: &dyn std::fmt::Display| Error(format!("DNS: {cause}"));
    let mut builder = match dns {
        Dns::Off => return Ok(()),
        Dns::System => TokioResolver::builder_tokio().map_err(|error| failure(&error))?,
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
    let resolver = builder.build().map_err(|error| failure(&error))?;
    let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build();
    let runtime = runtime.map_err(|error| failure(&error))?;
    let thread = thread::Builder::new().name("whorl-dns".into());
    thread.spawn(move || serve(&runtime, &resolver, &cache, &queue)).map_err(|error| failure(&error))?;
    Ok(())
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
        let (hosts, unconfirmed) = all.remove(&ip).map(|known| (known.hosts, known.unconfirmed)).unwrap_or_default();
        let old = Known { hosts, unconfirmed, is_pending: true, until: Instant::now() + KEEP_FAILURE };
        all.insert(ip, old.clone());
        drop(all);
        let turn = runtime.block_on(Arc::clone(&turns).acquire_owned());
        let resolver = resolver.clone();
        let cache = Arc::clone(cache);
        runtime.spawn(async move {
            let answer = look_up(&resolver, ip).await;
            let known = answer.unwrap_or(Known { is_pending: false, until: Instant::now() + KEEP_FAILURE, ..old });
            cache.write().unwrap_or_else(PoisonError::into_inner).insert(ip, known);
            drop(turn);
        });
    }
}

/// Whoever holds an address can give it any name, so a name counts only if it leads back to the address.
async fn look_up(resolver: &TokioResolver, ip: IpAddr) -> Result<Known, NetError> {
    let records = async |name, kind| match resolver.lookup(name, kind).await {
        Ok(found) => Ok(found.answers().iter().map(|record| record.data.clone()).collect()),
        Err(error) if error.is_no_records_found() => Ok(Vec::new()),
        Err(error) => Err(error),
    };
    let pointers: Vec<RData> = records(hickory_resolver::proto::rr::Name::from(ip), RecordType::PTR).await?;
    let mut hosts = Vec::new();
    let mut unconfirmed = Vec::new();
    for name in pointers
        .into_iter()
        .filter_map(|it| if let RData::PTR(name) = it { Some(name.0) } else { None })
        .take(MAX_NAMES)
    {
        let addresses = records(name.clone(), if ip.is_ipv4() { RecordType::A } else { RecordType::AAAA }).await?;
        // A label may itself hold a dot, which would pass for the end of one.
        let is_plain = name.iter().all(|label| !label.contains(&b'.'));
        let leads_back = addresses.iter().any(|address| address.ip_addr() == Some(ip));
        if is_plain {
            let names = if leads_back { &mut hosts } else { &mut unconfirmed };
            names.push(name.to_ascii().trim_end_matches('.').to_ascii_lowercase());
        }
    }
    Ok(Known { hosts: Some(hosts), unconfirmed, is_pending: false, until: Instant::now() + KEEP_ANSWER })
}
