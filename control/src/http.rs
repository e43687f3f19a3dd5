//! The routes for rules, files, models and corrections.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::rejection::BytesRejection;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::{get, patch, post};
use axum::{Extension, Json, Router};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::Bytes;
use serde_json::{Value, json};
use whorl_client::Manifest;
use whorl_scorer::internal::PackedModel;
use whorl_service::api::{ApiError, JsonBody, Parameters};
use whorl_service::roles::{Caller, Role};
use whorl_service::signing::SigningKey;

use crate::author::{author, check_urls};
use crate::change::Change;
use crate::ledger::{Entry, Ledger};
use crate::{Control, Correction, MAX_RECORD_BYTES, Version, protection, protection_route, tokens};

/// In base64, it still fits a record.
const MAX_MODEL_BYTES: usize = 640 << 10;
const MAX_CORRECTIONS: usize = 100_000;

type Hub = State<Arc<Control>>;

impl Control {
    pub fn routes(self: Arc<Self>) -> Router {
        Router::new()
            .route("/v1/rules", get(rules))
            .route("/v1/rules", patch(change))
            .route("/v1/rules/history", get(history))
            .route("/v1/rules/orders", get(bundle))
            .route("/v1/files", get(manifest))
            .route("/v1/files/{hash}", get(file))
            .route("/v1/models", post(add_model))
            .route("/v1/corrections", get(corrections))
            .route("/v1/corrections", post(correct))
            .route("/v1/protection/reports", post(protection::exchange))
            .merge(tokens::routes())
            .layer(DefaultBodyLimit::max(MAX_RECORD_BYTES))
            .with_state(Arc::clone(&self))
            .merge(crate::board::routes())
            .merge(crate::fleet::route(Arc::clone(&self)))
            .merge(protection_route(move || self.protection()))
    }
}

async fn rules(State(hub): Hub, query: Parameters) -> Result<Json<Version>, ApiError> {
    hub.read(|ledger| {
        let newest = ledger.current().version;
        Ok(Json(ledger.versions[query.number("version", newest, 0..=newest)? as usize].clone()))
    })?
}

async fn history(State(hub): Hub, query: Parameters) -> Result<Json<Vec<Value>>, ApiError> {
    let limit = query.number("limit", 100, 0..=usize::MAX)?;
    let offset = query.number("offset", 0, 0..=usize::MAX)?;
    let summary = |it: &Version| {
        let mut row =
            json!({"version": it.version, "who": it.who, "when": it.when, "why": it.why, "changes": it.changes});
        if let Some(proof) = it.verified_by {
            row["verified_by"] = json!(proof);
        }
        row
    };
    hub.read(|ledger| Json(ledger.versions[1..].iter().rev().skip(offset).take(limit).map(summary).collect()))
}

async fn change(
    State(hub): Hub,
    Extension(caller): Extension<Caller>,
    JsonBody(change): JsonBody<Change>,
) -> Result<Json<Version>, ApiError> {
    tokio::task::block_in_place(|| change.check())?;
    // Whoever loses the race for a number is judged again, against the version that won it.
    for _ in 0..10 {
        let Some(version) = hub.read(|ledger| change.next_version(&caller, ledger))?? else {
            return hub.read(|ledger| Json(ledger.current().clone()));
        };
        if caller.role != Some(Role::Admin) {
            check_editors_change(&hub, &version)?;
        }
        hub.record(Entry::Version(version.clone())).await?;
        if hub.read(|ledger| ledger.versions.get(version.version as usize) == Some(&version))? {
            tracing::info!(
                who = version.who,
                why = version.why,
                "rules version {}: {}",
                version.version,
                version.changes.join(", ")
            );
            return Ok(Json(version));
        }
        tokio::time::sleep(Duration::from_millis(fastrand::u64(..50))).await;
    }
    Err(ApiError::Conflict("others keep changing the rules; try again".into()))
}

/// Rules that the hub has had before need no second look, so an editor can always roll back.
fn check_editors_change(hub: &Control, next: &Version) -> Result<(), ApiError> {
    let rules = &next.policy.rules;
    let replaced = hub.read(|ledger| {
        let is_new = ledger.versions.iter().rev().all(|it| it.policy.rules != *rules);
        is_new.then(|| ledger.current().policy.rules.clone())
    })?;
    replaced.map_or(Ok(()), |replaced| tokio::task::block_in_place(|| check_urls(&replaced, rules)))
}

async fn bundle(State(hub): Hub, query: Parameters, headers: HeaderMap) -> Result<Response, ApiError> {
    let wait = wait_in(&query)?;
    if let Some(edge) = query.text("edge") {
        hub.edges.hear(edge, query.text("running").and_then(|it| it.parse().ok()), query.text("trouble"));
    }
    let etag = |ledger: &Ledger| etag_of(&hub, ledger.issued);
    let known = etag_in(&headers);
    let is_new = |ledger: &Ledger| ledger.is_whole && known != Some(&etag(ledger));
    let mut ledger = hub.ledger.subscribe();
    hub.stop.run_until_cancelled(tokio::time::timeout(wait, async { drop(ledger.wait_for(is_new).await) })).await;

    let (etag, bundle) = hub.read(|ledger| (etag(ledger), is_new(ledger).then(|| ledger.bundle())))?;
    polled(&hub, etag, bundle)
}

async fn manifest(State(hub): Hub, query: Parameters, headers: HeaderMap) -> Result<Response, ApiError> {
    let wait = wait_in(&query)?;
    let etag = |manifest: &Manifest| etag_of(&hub, blake3::hash(json!(manifest).to_string().as_bytes()));
    let is_new = |manifest: &Manifest| etag_in(&headers) != Some(&etag(manifest));
    let mut manifests = hub.files.manifest.subscribe();
    let change = async { drop(manifests.wait_for(|manifest| manifest.as_ref().is_some_and(is_new)).await) };
    hub.stop.run_until_cancelled(tokio::time::timeout(wait, change)).await;

    let manifest = manifests.borrow().clone().ok_or(ApiError::CatchingUp)?;
    polled(&hub, etag(&manifest), Some(manifest).filter(is_new))
}

async fn file(State(hub): Hub, Path(hash): Path<String>) -> Result<Bytes, ApiError> {
    let hash = blake3::Hash::from_hex(hash).map_err(|_| ApiError::parameter("hash", "expected 64 hex digits"))?;
    hub.files.with_hash(hash).ok_or_else(|| ApiError::NotFound("no file that is handed out has this hash".into()))
}

fn wait_in(query: &Parameters) -> Result<Duration, ApiError> {
    query.number("wait", 0.0, 0.0..=300.0).map(Duration::from_secs_f64)
}

/// An edge that refused something for its signature gets it again when the key changes.
fn etag_of(hub: &Control, version: impl std::fmt::Display) -> String {
    format!("\"{version}-{}\"", hub.signing_key.as_ref().map(SigningKey::id).unwrap_or_default())
}

fn etag_in(headers: &HeaderMap) -> Option<&str> {
    Some(headers.get(header::IF_NONE_MATCH)?.to_str().ok()?.trim_start_matches("W/"))
}

/// The answer to a long poll, which has `news` unless nothing has changed.
fn polled(hub: &Control, etag: String, news: Option<impl serde::Serialize>) -> Result<Response, ApiError> {
    let about = [(header::ETAG, etag), (header::CACHE_CONTROL, "no-cache".into())];
    let Some(news) = news else { return Ok((StatusCode::NOT_MODIFIED, about).into_response()) };
    Ok((about, signed_json(hub, &news)?).into_response())
}

pub(crate) fn signed_json(hub: &Control, value: &impl serde::Serialize) -> Result<Response, ApiError> {
    let body = serde_json::to_vec(value).map_err(|error| ApiError::Internal(error.to_string()))?;
    let signature = hub.signing_key.as_ref().map(|key| ("whorl-signature", BASE64_STANDARD.encode(key.sign(&body))));
    Ok((AppendHeaders(signature), [(header::CONTENT_TYPE, "application/json")], body).into_response())
}

async fn add_model(State(hub): Hub, body: Result<Bytes, BytesRejection>) -> Result<Json<Value>, ApiError> {
    let too_large = || ApiError::TooLarge(format!("a model from the hub may have {MAX_MODEL_BYTES} bytes"));
    let file = body.ok().filter(|file| file.len() <= MAX_MODEL_BYTES).ok_or_else(too_large)?;
    let id = blake3::hash(&file).to_hex()[..16].to_owned();
    let model = PackedModel::new(id.clone(), &file).map_err(|cause| ApiError::parameter("model", cause))?;
    if !hub.read(|ledger| ledger.models.contains_key(&id))? {
        hub.record(Entry::Model(model)).await?;
    }
    Ok(Json(json!({ "id": id })))
}

async fn corrections(State(hub): Hub) -> Result<Json<Vec<Correction>>, ApiError> {
    hub.read(|ledger| Json(ledger.corrections.values().cloned().collect()))
}

async fn correct(
    State(hub): Hub,
    Extension(caller): Extension<Caller>,
    JsonBody(mut correction): JsonBody<Correction>,
) -> Result<Json<Correction>, ApiError> {
    if correction.subject.is_empty() || correction.subject.len().max(correction.who.len()) > 256 {
        return Err(ApiError::parameter("subject", "expected a request id, an address or a JA4, of up to 256 bytes"));
    } else if correction.label.is_some() && hub.read(|ledger| ledger.corrections.len())? >= MAX_CORRECTIONS {
        return Err(ApiError::TooLarge(format!("a hub keeps {MAX_CORRECTIONS} corrections")));
    }
    (correction.who, correction.verified_by) = hub.read(|ledger| author(&caller, &correction.who, ledger))?;
    hub.record(Entry::Correction(correction.clone())).await?;
    Ok(Json(correction))
}
