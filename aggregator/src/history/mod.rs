//! History in ClickHouse. It is written beside the tick, never in it, and edges do not depend on it.

mod export;
mod migrate;
mod query;
mod rows;
mod writer;

use std::time::Duration;

use clickhouse::Client;
use percent_encoding::percent_decode_str;
use url::Url;
use whorl_schemas::Timestamp;

pub use self::writer::HistoryWriter;

/// The longest that one exchange with the server may take.
const TIMEOUT: Duration = Duration::from_secs(60);

/// A ClickHouse server, reached over HTTP or HTTPS.
#[derive(Clone)]
pub struct ClickHouse {
    client: Client,
    /// Without credentials, for messages.
    address: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("ClickHouse's address must be a URL such as http://127.0.0.1:8123")]
    Address,
    #[error("ClickHouse at {address}: {cause}")]
    Server { address: String, cause: String },
    #[error("the database has migration {found}, but this build knows only {known}: upgrade Whorl")]
    Newer { found: u32, known: u32 },
    #[error("ClickHouse holds no whole generation{}", .0.map(|at| format!(" from {at} or before")).unwrap_or_default())]
    NoGeneration(Option<Timestamp>),
    #[error("generation {generation} should have {expected} fingerprints, but ClickHouse has {found} valid ones")]
    Incomplete { generation: u64, expected: u64, found: u64 },
    #[error(transparent)]
    Snapshot(#[from] whorl_snapshot::Error),
}

impl ClickHouse {
    /// Credentials that are given apart come before those in the URL.
    pub fn new(url: &str, user: Option<&str>, password: Option<&str>) -> Result<Self, Error> {
        let mut url =
            Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https")).ok_or(Error::Address)?;
        let in_url = |part: Option<&str>, parameter: &str| {
            let part = part.filter(|part| !part.is_empty()).map(|part| percent_decode_str(part).decode_utf8_lossy());
            part.or_else(|| url.query_pairs().find(|(name, _)| name == parameter).map(|(_, value)| value))
                .map(String::from)
        };
        let user = user.map(String::from).or(in_url(Some(url.username()), "user"));
        let password = password.map(String::from).or(in_url(url.password(), "password"));
        url.set_username("").and_then(|()| url.set_password(None)).map_err(|()| Error::Address)?;
        url.set_query(None);
        let mut client = Client::default().with_url(url.as_str());
        if let Some(user) = user.or(password.as_ref().map(|_| "default".into())) {
            client = client.with_user(user).with_password(password.unwrap_or_default());
        }
        Ok(Self { client, address: url.into() })
    }

    /// One exchange with the server, within the time limit.
    async fn exchange<T>(&self, exchange: impl Future<Output = clickhouse::error::Result<T>>) -> Result<T, Error> {
        let cause = match tokio::time::timeout(TIMEOUT, exchange).await {
            Ok(Ok(value)) => return Ok(value),
            Ok(Err(error)) => {
                let causes = std::iter::successors(Some::<&dyn std::error::Error>(&error), |error| error.source());
                causes.last().map(ToString::to_string).unwrap_or_default()
            }
            Err(_) => format!("no answer within {TIMEOUT:?}"),
        };
        Err(Error::Server { address: self.address.clone(), cause })
    }
}
