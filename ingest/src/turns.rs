//! How many batches are taken at once, and how many of those from one client.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio::sync::{AcquireError, OwnedSemaphorePermit, Semaphore};
use whorl_listen::ClientAddress;

const MAX_BATCHES: usize = 128;
const MAX_BATCHES_PER_CLIENT: usize = MAX_BATCHES / 2;

pub(crate) struct Turns {
    all: Arc<Semaphore>,
    by_client: Mutex<HashMap<Option<ClientAddress>, Weak<Semaphore>>>,
}

/// It ends when it is dropped.
pub(crate) type Turn = [OwnedSemaphorePermit; 2];

impl Default for Turns {
    fn default() -> Self {
        Self { all: Arc::new(Semaphore::new(MAX_BATCHES)), by_client: Mutex::default() }
    }
}

impl Turns {
    pub(crate) async fn take(&self, client: Option<ClientAddress>) -> Result<Turn, AcquireError> {
        let of_client = self.semaphore_of(client).acquire_owned().await?;
        Ok([of_client, Arc::clone(&self.all).acquire_owned().await?])
    }

    fn semaphore_of(&self, client: Option<ClientAddress>) -> Arc<Semaphore> {
        let mut by_client = self.by_client.lock().unwrap_or_else(PoisonError::into_inner);
        by_client.get(&client).and_then(Weak::upgrade).unwrap_or_else(|| {
            by_client.retain(|_, semaphore| semaphore.strong_count() > 0);
            let semaphore = Arc::new(Semaphore::new(MAX_BATCHES_PER_CLIENT));
            by_client.insert(client, Arc::downgrade(&semaphore));
            semaphore
        })
    }
}
