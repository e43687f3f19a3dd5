//! What is asked of the authority: an account, an order, and advice on renewal.

mod order;
mod transport;

use std::sync::{Arc, Mutex};
use std::time::Duration;

use instant_acme::{Account, CertificateIdentifier, Error, Key, NewAccount};
use rustls::pki_types::{PrivateKeyDer, PrivatePkcs8KeyDer};
use whorl_schemas::Timestamp;

use self::transport::Transport;
use super::challenges::Proof;
use super::folder::{Folder, Issued};
use super::limits::ORDER_TIMEOUT;
use super::renewal::Advice;
use super::{AcmeChallenge, Certificate, lock};

const MAX_CAUSE_CHARS: usize = 400;

pub(super) struct Authority {
    directory: String,
    contact: Option<String>,
    folder: Arc<Folder>,
    /// Locked while an account is made, so that only one is.
    account_key: Mutex<Option<PrivatePkcs8KeyDer<'static>>>,
}

pub(super) struct Request<'a> {
    pub(super) names: &'a [String],
    pub(super) replaces: Option<&'a Certificate>,
    /// The first that the authority offers is used.
    pub(super) challenges: &'a [AcmeChallenge],
    /// Returns once every edge can answer.
    pub(super) announce: &'a dyn Fn(&[Proof]),
}

/// How far an order came.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(super) enum Stage {
    Account,
    Ordering,
    Ordered,
    Validating,
    Validated,
}

pub(super) struct Failure {
    pub(super) cause: String,
    pub(super) stage: Stage,
    /// Whether the fault has nothing to do with these names.
    pub(super) is_outage: bool,
    pub(super) retry_after: Duration,
}

impl Authority {
    pub(super) fn new(directory: String, contact: Option<String>, folder: Arc<Folder>) -> Self {
        Self { directory, contact, folder, account_key: Mutex::default() }
    }

    pub(super) fn order(&self, request: &Request<'_>) -> Result<Issued, Failure> {
        let transport = Transport::new(&self.directory, ORDER_TIMEOUT);
        let mut stage = Stage::Account;
        let outcome = self.account(&transport).and_then(|it| wait(order::place(&it, &transport, request, &mut stage)));
        outcome.map_err(|error| Failure {
            cause: describe(&error, &transport),
            stage,
            is_outage: stage == Stage::Account || (stage < Stage::Validating && transport.is_out_of_service()),
            retry_after: transport.retry_after().unwrap_or_default(),
        })
    }

    pub(super) fn advice_on(&self, certificate: &Certificate) -> Advice {
        let transport = Transport::new(&self.directory, ORDER_TIMEOUT);
        let answer = wait(async {
            let id = CertificateIdentifier::try_from(&certificate.key.cert[0]).map_err(|it| Error::Other(it.into()))?;
            // The question is not signed, so it needs no real account.
            let builder = Account::builder_with_http(Box::new(transport.clone()));
            let nobody = builder.from_parts(String::new(), Key::generate_pkcs8()?.1, self.directory.clone()).await?;
            nobody.renewal_info(&id).await
        });
        let answer = answer.inspect_err(|error| tracing::debug!("ACME: no advice on renewal: {error}"));
        let time = |seconds: i64| Timestamp::from_millis(seconds.max(0).unsigned_abs().saturating_mul(1000));
        let window = answer.ok().map(|(info, _)| info.suggested_window);
        Advice {
            window: window.map(|it| time(it.start.unix_timestamp())..time(it.end.unix_timestamp())),
            retry_after: transport.retry_after(),
        }
    }

    fn account(&self, transport: &Transport) -> Result<Account, Error> {
        let builder = Account::builder_with_http(Box::new(transport.clone()));
        let file = self.folder.account_file();
        let mut known = lock(&self.account_key);
        if known.is_none() {
            *known = self.folder.read(&file, |bytes| {
                let key = PrivatePkcs8KeyDer::from(bytes.to_vec());
                Key::from_pkcs8_der(key.clone_key()).map(|_| key).map_err(|error| error.to_string())
            });
        }
        if let Some(key) = &*known {
            let key = (Key::from_pkcs8_der(key.clone_key())?, PrivateKeyDer::Pkcs8(key.clone_key()));
            drop(known);
            return Ok(wait(builder.create_from_key(key, self.directory.clone()))?.0);
        }
        let contact = self.contact.as_deref();
        let new =
            NewAccount { contact: contact.as_slice(), terms_of_service_agreed: true, only_return_existing: false };
        let (account, credentials) = wait(builder.create(&new, self.directory.clone(), None))?;
        _ = self.folder.write(&file, credentials.private_key().secret_pkcs8_der());
        *known = Some(credentials.private_key().clone_key());
        Ok(account)
    }
}

/// On one short line, since an authority quotes what a stranger's server answered.
fn describe(error: &Error, transport: &Transport) -> String {
    let text = match (error, transport.status()) {
        (Error::Json(_), Some(status)) => format!("the authority answered {status}, but not in ACME's form"),
        (Error::Api(problem), _) => problem.to_string().replacen("API error", "the authority refused", 1),
        (error, _) => error.to_string(),
    };
    text.chars().take(MAX_CAUSE_CHARS).map(|it| if it.is_control() { ' ' } else { it }).collect()
}

/// The library is asynchronous, but its transport here blocks.
fn wait<T>(work: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
    tokio::runtime::Builder::new_current_thread().build().map_err(|error| Error::Other(error.into()))?.block_on(work)
}
