//! Snapshots and changes as they are sent. Each is made once, so that a thousand edges cost one compression.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::sync::Arc;

use bytes::Bytes;
use tokio::sync::Mutex;
use whorl_aggregator_core::Generation;
use whorl_snapshot::internal::Part;

use whorl_service::api::ApiError;

/// Nearly all pullers are one or two ticks behind.
const KEPT_CHANGES: usize = 8;

#[derive(Clone, Copy)]
pub(crate) enum Encoding {
    Zstd,
    Gzip,
    Plain,
}

impl Encoding {
    /// The better one first.
    pub(crate) const COMPRESSED: [Self; 2] = [Self::Zstd, Self::Gzip];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Zstd => "zstd",
            Self::Gzip => "gzip",
            Self::Plain => "identity",
        }
    }

    fn encode(self, file: Bytes) -> io::Result<Bytes> {
        let mut compressed = Vec::new();
        match self {
            Self::Zstd => zstd::stream::copy_encode(&file[..], &mut compressed, 1)?,
            Self::Gzip => {
                flate2::bufread::GzEncoder::new(&file[..], flate2::Compression::fast()).read_to_end(&mut compressed)?;
            }
            Self::Plain => return Ok(file),
        }
        Ok(compressed.into())
    }
}

/// The last few that were asked for, by encoding and generation.
#[derive(Default)]
pub(crate) struct Bodies {
    whole: [Cache; 3],
    changes: [Cache; 3],
}

#[derive(Default)]
struct Cache(Mutex<BTreeMap<u64, Bytes>>);

impl Bodies {
    pub(crate) async fn whole(&self, generation: Arc<Generation>, encoding: Encoding) -> Result<Bytes, ApiError> {
        let number = generation.snapshot.generation();
        self.whole[encoding as usize].get(number, 1, move || encoding.encode(generation.whole_file()?.into())).await
    }

    /// One after the other. In both compressed forms, that is a valid stream of them all.
    pub(crate) async fn changes(&self, changes: &[Part], encoding: Encoding) -> Result<Bytes, ApiError> {
        let mut bodies = Vec::new();
        for part in changes {
            let cache = &self.changes[encoding as usize];
            let file = part.bytes().clone();
            bodies.push(cache.get(part.generation(), KEPT_CHANGES, move || encoding.encode(file)).await?);
        }
        Ok(if let [only] = &bodies[..] { only.clone() } else { bodies.concat().into() })
    }
}

impl Cache {
    async fn get(
        &self,
        generation: u64,
        keep: usize,
        make: impl FnOnce() -> io::Result<Bytes> + Send + 'static,
    ) -> Result<Bytes, ApiError> {
        let mut cached = self.0.lock().await;
        if let Some(body) = cached.get(&generation) {
            return Ok(body.clone());
        }
        while cached.len() >= keep {
            cached.pop_first();
        }
        let body = tokio::task::spawn_blocking(make).await?.map_err(|error| ApiError::Internal(error.to_string()))?;
        Ok(cached.entry(generation).or_insert(body).clone())
    }
}
