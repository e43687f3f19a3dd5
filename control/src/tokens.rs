//! Named tokens: their records, and the routes that make, list and revoke them.

use std::collections::BTreeMap;
use std::pin::Pin;
use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::header;
use axum::response::IntoResponse;
use axum::routing::{delete, get, post};
use axum::{Extension, Json, Router};
use serde::{Deserialize, Serialize};
use whorl_schemas::Timestamp;
use whorl_service::api::{ApiError, JsonBody};
use whorl_service::roles::{Caller, Openness, Proof, Role};
use whorl_service::roster::{Roster, hash_of, new_token};

use crate::Control;
use crate::ledger::Entry;

/// Those that are revoked do not count, or a full hub could never make another.
const MAX_TOKENS: usize = 10_000;
const MAX_NAME_BYTES: usize = 64;

/// All that is kept of a token but its hash.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct NamedToken {
    pub name: String,
    pub role: Role,
    pub created: Act,
    pub revoked: Option<Act>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Act {
    /// `None` for the shared admin token.
    pub who: Option<String>,
    pub when: Timestamp,
}

/// The answer of `/v1/whoami`.
#[derive(Serialize, Deserialize)]
pub struct Standing {
    #[serde(flatten)]
    pub caller: Caller,
    #[serde(flatten)]
    pub openness: Openness,
}

/// By their hashes.
#[derive(Default)]
pub(crate) struct Tokens(pub(crate) BTreeMap<String, NamedToken>);

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Wanted {
    name: String,
    role: Role,
}

#[derive(Serialize)]
struct Made {
    name: String,
    role: Role,
    token: String,
}

impl Tokens {
    /// Of two records that claim one name the first holds, and no record brings a revoked token back.
    pub(crate) fn add(&mut self, hash: String, token: NamedToken) {
        if self.hash_named(&token.name).is_none() {
            self.0.entry(hash).or_insert(token);
        }
    }

    pub(crate) fn revoke(&mut self, hash: &str, act: Act) {
        if let Some(token) = self.0.get_mut(hash) {
            token.revoked.get_or_insert(act);
        }
    }

    pub(crate) fn valid(&self) -> impl Iterator<Item = (&String, &NamedToken)> {
        self.0.iter().filter(|(_, token)| token.revoked.is_none())
    }

    fn get(&self, hash: &str) -> Option<&NamedToken> {
        self.0.get(hash).filter(|token| token.revoked.is_none())
    }

    fn hash_named(&self, name: &str) -> Option<String> {
        self.valid().find(|(_, token)| token.name.eq_ignore_ascii_case(name)).map(|(hash, _)| hash.clone())
    }
}

impl Roster for Control {
    fn holder(&self, hash: &str) -> Result<Option<Caller>, ApiError> {
        self.read(|ledger| ledger.tokens.get(hash).map(|it| Caller::named(it.name.clone(), it.role, Proof::Token)))
    }

    fn revoked<'a>(&'a self, hash: &'a str) -> Pin<Box<dyn Future<Output = ()> + Send + 'a>> {
        Box::pin(async move { _ = self.ledger.subscribe().wait_for(|it| it.tokens.get(hash).is_none()).await })
    }
}

pub(crate) fn routes() -> Router<Arc<Control>> {
    Router::new()
        .route("/v1/whoami", get(whoami))
        .route("/v1/tokens", get(list))
        .route("/v1/tokens", post(create))
        .route("/v1/tokens/{name}", delete(revoke))
}

async fn whoami(Extension(caller): Extension<Caller>, Extension(openness): Extension<Openness>) -> impl IntoResponse {
    ([(header::CACHE_CONTROL, "no-store")], Json(Standing { caller, openness }))
}

async fn list(State(hub): State<Arc<Control>>) -> Result<Json<Vec<NamedToken>>, ApiError> {
    let mut tokens: Vec<_> = hub.read(|ledger| ledger.tokens.0.values().cloned().collect())?;
    tokens.sort_by_cached_key(|it| (it.revoked.is_some(), it.name.to_ascii_lowercase(), it.created.when));
    Ok(Json(tokens))
}

async fn create(
    State(hub): State<Arc<Control>>,
    Extension(caller): Extension<Caller>,
    JsonBody(Wanted { name, role }): JsonBody<Wanted>,
) -> Result<Json<Made>, ApiError> {
    check_name(&name)?;
    let taken = || ApiError::Conflict(format!("there is a token named {name}; revoke it first, or take another name"));
    if hub.read(|ledger| ledger.tokens.hash_named(&name))?.is_some() {
        return Err(taken());
    } else if hub.read(|ledger| ledger.tokens.valid().count())? >= MAX_TOKENS {
        return Err(ApiError::TooLarge(format!("a hub keeps {MAX_TOKENS} tokens")));
    }
    let secret = new_token();
    let hash = hash_of(&secret);
    let created = Act { who: caller.name.clone(), when: Timestamp::now() };
    let token = NamedToken { name: name.clone(), role, created, revoked: None };
    hub.record(Entry::Token { hash: hash.clone(), token }).await?;
    hub.holder(&hash)?.ok_or_else(taken)?;
    tracing::info!(who = caller.name, "made the token {name}, with the role {role}");
    Ok(Json(Made { name, role, token: secret }))
}

async fn revoke(
    State(hub): State<Arc<Control>>,
    Extension(caller): Extension<Caller>,
    Path(name): Path<String>,
) -> Result<Json<NamedToken>, ApiError> {
    check_name(&name)?;
    let hash = hub.read(|ledger| ledger.tokens.hash_named(&name))?;
    let hash = hash.ok_or_else(|| ApiError::NotFound(format!("no valid token is named {name}")))?;
    let act = Act { who: caller.name.clone(), when: Timestamp::now() };
    let revocation = || Entry::Revocation { hash: hash.clone(), act: act.clone() };
    hub.record(revocation()).await?;
    tracing::info!(who = caller.name, "revoked the token {name}");
    // A damaged record is passed over, and that must not bring a token back.
    if let Err(error) = hub.record(revocation()).await {
        tracing::warn!("the revocation has no second copy: {error}");
    }
    hub.read(|ledger| Json(ledger.tokens.0[&hash].clone()))
}

/// With so few characters, no name can be made to look like another, and each fits in a URL as it is.
pub fn check_name(name: &str) -> Result<(), ApiError> {
    let is_sound = name.len() <= MAX_NAME_BYTES
        && name.starts_with(|first: char| first.is_ascii_alphanumeric())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-@".contains(&byte));
    let cause = format!("expected up to {MAX_NAME_BYTES} ASCII letters, digits and . _ - @, with no sign first");
    if is_sound { Ok(()) } else { Err(ApiError::parameter("name", cause)) }
}
