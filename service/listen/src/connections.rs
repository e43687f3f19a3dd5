//! The caps on a listener's connections, and who gives way when it is full.
//!
//! While there is room, a client may have as many as its own cap allows. In a full listener, a newcomer takes the place
//! of a connection of the client that has the most. So no client can keep another out.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::net::{IpAddr, Ipv6Addr};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use tokio::sync::Notify;

/// An evicted connection holds its file until its task has run.
const MAX_CLOSING: usize = 8;

#[derive(Clone, Copy, Debug)]
pub struct Caps {
    pub all: usize,
    pub per_client: usize,
}

/// The cap that kept a connection out.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OverCap {
    All,
    PerClient,
}

/// All of a client's connections share one `T`.
pub struct Connections<T> {
    caps: Caps,
    table: Mutex<Table<T>>,
    closed: Notify,
}

/// Counts one connection until it is dropped.
pub struct Permit<T> {
    connections: Arc<Connections<T>>,
    client: IpAddr,
    id: u64,
    state: Arc<State>,
    shared: Arc<T>,
}

struct Table<T> {
    clients: HashMap<IpAddr, Client<T>>,
    by_count: BTreeSet<(usize, IpAddr)>,
    open: usize,
    closing: usize,
    next_id: u64,
}

#[derive(Default)]
struct Client<T> {
    shared: Arc<T>,
    /// From the oldest.
    connections: BTreeMap<u64, Arc<State>>,
}

#[derive(Default)]
struct State {
    is_busy: AtomicBool,
    evicted: Notify,
}

/// One subscriber has a whole /64 to choose from.
pub fn client_of(ip: IpAddr) -> IpAddr {
    match ip.to_canonical() {
        IpAddr::V6(ip) => Ipv6Addr::from_bits(ip.to_bits() >> 64 << 64).into(),
        ip => ip,
    }
}

impl<T: Default> Connections<T> {
    pub fn new(caps: Caps) -> Arc<Self> {
        let table = Table { clients: HashMap::new(), by_count: BTreeSet::new(), open: 0, closing: 0, next_id: 0 };
        Arc::new(Self { caps, table: Mutex::new(table), closed: Notify::new() })
    }

    pub fn admit(self: &Arc<Self>, ip: IpAddr) -> Result<Permit<T>, OverCap> {
        self.admit_up_to(ip, self.caps.per_client)
    }

    /// For a load balancer, which is many clients. Admit the connection again once it has named one.
    pub fn admit_balancer(self: &Arc<Self>, ip: IpAddr) -> Result<Permit<T>, OverCap> {
        self.admit_up_to(ip, usize::MAX)
    }

    fn admit_up_to(self: &Arc<Self>, ip: IpAddr, most: usize) -> Result<Permit<T>, OverCap> {
        let client = client_of(ip);
        let mut table = self.table();
        if table.count_of(client) >= most {
            return Err(OverCap::PerClient);
        }
        if table.open >= self.caps.all {
            table.evict_for(client).ok_or(OverCap::All)?;
        }
        let state = Arc::<State>::default();
        let (id, shared) = table.insert(client, Arc::clone(&state));
        Ok(Permit { connections: Arc::clone(self), client, id, state, shared })
    }
}

impl<T> Connections<T> {
    pub fn is_empty(&self) -> bool {
        self.table().open == 0
    }

    /// Returns when few enough evicted connections are still open.
    pub(crate) async fn settled(&self) {
        while self.table().closing >= MAX_CLOSING {
            self.closed.notified().await;
        }
    }

    fn table(&self) -> MutexGuard<'_, Table<T>> {
        self.table.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T> Permit<T> {
    pub fn shared(&self) -> &T {
        &self.shared
    }

    /// A connection with no request under way is the first to be evicted.
    pub fn set_busy(&self, is_busy: bool) {
        self.state.is_busy.store(is_busy, Relaxed);
    }

    /// Returns when the connection must be closed at once, to make room.
    pub async fn evicted(&self) {
        self.state.evicted.notified().await;
    }
}

impl<T> Drop for Permit<T> {
    fn drop(&mut self) {
        let mut table = self.connections.table();
        if table.remove(self.client, self.id).is_none() {
            table.closing -= 1;
            self.connections.closed.notify_one();
        }
    }
}

impl<T> Table<T> {
    fn count_of(&self, client: IpAddr) -> usize {
        self.clients.get(&client).map_or(0, |client| client.connections.len())
    }

    /// A client that has about as many as any other can only replace an idle connection of its own.
    fn evict_for(&mut self, newcomer: IpAddr) -> Option<()> {
        let (most, greediest) = *self.by_count.last()?;
        let has_more = most > self.count_of(newcomer) + 1;
        let loser = if has_more { greediest } else { newcomer };
        let connections = &self.clients.get(&loser)?.connections;
        let oldest_idle = connections.iter().find(|(_, state)| !state.is_busy.load(Relaxed));
        let newest = connections.last_key_value().filter(|_| has_more);
        let id = *oldest_idle.or(newest)?.0;
        self.remove(loser, id)?.evicted.notify_one();
        self.closing += 1;
        Some(())
    }

    fn insert(&mut self, address: IpAddr, state: Arc<State>) -> (u64, Arc<T>)
    where
        T: Default,
    {
        self.next_id += 1;
        self.open += 1;
        let client = self.clients.entry(address).or_default();
        self.by_count.remove(&(client.connections.len(), address));
        client.connections.insert(self.next_id, state);
        self.by_count.insert((client.connections.len(), address));
        (self.next_id, Arc::clone(&client.shared))
    }

    fn remove(&mut self, address: IpAddr, id: u64) -> Option<Arc<State>> {
        let connections = &mut self.clients.get_mut(&address)?.connections;
        let state = connections.remove(&id)?;
        let left = connections.len();
        self.open -= 1;
        self.by_count.remove(&(left + 1, address));
        if left == 0 {
            self.clients.remove(&address);
        } else {
            self.by_count.insert((left, address));
        }
        Some(state)
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::task::{Context, Waker};

    use super::*;

    fn address(number: u8) -> IpAddr {
        [192, 0, 2, number].into()
    }

    fn is_evicted(permit: &Permit<()>) -> bool {
        pin!(permit.evicted()).poll(&mut Context::from_waker(Waker::noop())).is_ready()
    }

    #[test]
    fn a_full_listener_is_shared_out_evenly_and_idle_connections_go_first() {
        let connections = Connections::<()>::new(Caps { all: 4, per_client: 9 });
        let greedy = [(); 4].map(|()| connections.admit(address(1)).unwrap());
        [0, 2, 3].iter().for_each(|index| greedy[*index].set_busy(true));
        let others = [(); 2].map(|()| connections.admit(address(2)).unwrap());
        assert_eq!(greedy.each_ref().map(is_evicted), [false, true, false, true]);

        others[0].set_busy(true);
        assert_eq!(connections.admit(address(1)).err(), Some(OverCap::All));
        let _replacement = connections.admit(address(2)).unwrap();
        assert_eq!(others.each_ref().map(is_evicted), [false, true]);
    }

    #[test]
    fn a_network_of_64_bits_is_one_client() {
        let connections = Connections::<()>::new(Caps { all: 9, per_client: 1 });
        let first = connections.admit("2001:db8::1".parse().unwrap()).unwrap();
        assert_eq!(connections.admit("2001:db8::2".parse().unwrap()).err(), Some(OverCap::PerClient));
        drop(first);
        assert!(connections.is_empty());
    }
}
