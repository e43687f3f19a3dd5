//! What the page calls a fingerprint. A JA4 holds only hashes, so its name comes from the samples.

use std::collections::BTreeMap;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use foldhash::HashMap;
use serde::Serialize;
use whorl_schemas::Ja4;
use whorl_service::api::{ApiError, Parameters};

use crate::Dashboard;
use crate::handshake::Handshake;
use crate::scored::{Scored, requests};

/// One name with a smaller share of a fingerprint's requests does not speak for it.
const MAIN_SHARE: f64 = 0.6;

#[derive(Serialize)]
pub(crate) struct Client {
    /// `None` if neither a sample nor its ciphers tell.
    name: Option<String>,
    /// Of a stand-in.
    agent: Option<String>,
    /// The share of its requests of which it is known whether they were cacheable.
    cache_known: Option<f64>,
}

pub(crate) async fn clients(
    State(dashboard): State<Arc<Dashboard>>,
    query: Parameters,
) -> Result<Json<BTreeMap<Ja4, Client>>, ApiError> {
    let wanted = query.text("of").unwrap_or_default().split_terminator(',').map(Ja4::parse_or_stand_in);
    let wanted: Vec<Ja4> = wanted.collect::<Result<_, _>>().map_err(|error| ApiError::parameter("of", error))?;
    let hour = dashboard.hour().await?;
    let describe_all = move |_: &Dashboard| {
        let mut samples: HashMap<Ja4, Vec<&Scored>> = wanted.into_iter().map(|ja4| (ja4, Vec::new())).collect();
        for sample in hour.samples() {
            samples.get_mut(&sample.event().ja4).into_iter().for_each(|own| own.push(sample));
        }
        Json(samples.into_iter().map(|(ja4, samples)| (ja4, describe(ja4, &samples))).collect())
    };
    dashboard.blocking(describe_all).await
}

fn describe(ja4: Ja4, samples: &[&Scored]) -> Client {
    let all = requests(samples.iter().copied());
    let mut by_name = HashMap::<&str, f64>::default();
    for sample in samples.iter().filter(|it| it.event().ua.is_some() || ja4.is_stand_in()) {
        *by_name.entry(&sample.outcome.client).or_default() += sample.weight();
    }
    let named: f64 = by_name.values().sum();
    let main = by_name.into_iter().max_by(|a, b| a.1.total_cmp(&b.1).then(b.0.cmp(a.0)));
    let name = main.map(
        |(name, requests)| if requests >= MAIN_SHARE * named { name.into() } else { format!("{name} and others") },
    );
    let with_answer = samples.iter().copied().filter(|it| it.event().cacheable.is_some());
    Client {
        name: name.or_else(|| Some(Handshake::of(ja4.real()?).browsers()?.into())),
        agent: samples.first().filter(|_| ja4.is_stand_in()).and_then(|it| it.event().ua.as_deref()).map(Into::into),
        cache_known: (all > 0.0).then(|| requests(with_answer) / all),
    }
}
