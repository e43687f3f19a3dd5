//! The steps of one order (RFC 8555).

use std::thread;
use std::time::Duration;

use instant_acme::{
    Account, AuthorizationStatus, CertificateIdentifier, ChallengeType, Error, Identifier, NewOrder, Order, OrderStatus,
};
use whorl_schemas::Timestamp;

use super::{AcmeChallenge, Issued, Proof, Request, Stage, Transport};

const FIRST_POLL_PAUSE: Duration = Duration::from_millis(250);
const MAX_POLL_PAUSE: Duration = Duration::from_secs(5);

pub(super) async fn place(
    account: &Account,
    transport: &Transport,
    request: &Request<'_>,
    stage: &mut Stage,
) -> Result<Issued, Error> {
    *stage = Stage::Ordering;
    let mut order = new_order(account, transport, request).await?;
    *stage = Stage::Ordered;
    let proofs = proofs_for(&mut order, request.challenges).await?;
    if !proofs.is_empty() {
        (request.announce)(&proofs);
        *stage = Stage::Validating;
        let mut authorizations = order.authorizations();
        while let Some(authorization) = authorizations.next().await {
            let mut authorization = authorization?;
            let name = authorization.identifier().to_string();
            if let Some(proof) = proofs.iter().find(|proof| proof.name == name)
                && let Some(mut challenge) = authorization.challenge(type_of(proof.challenge))
            {
                challenge.set_ready().await?;
            }
        }
    }
    if poll_while(OrderStatus::Pending, &mut order, transport).await? == OrderStatus::Invalid {
        return Err(why_invalid(&mut order).await);
    }
    *stage = Stage::Validated;
    let key = order.finalize().await?;
    poll_while(OrderStatus::Processing, &mut order, transport).await?;
    let chain = order.certificate().await?.ok_or(Error::Str("the certificate"))?;
    Issued::from_pem(&format!("{key}\n{chain}")).map_err(|flaw| Error::Other(format!("in its answer, {flaw}").into()))
}

async fn new_order(account: &Account, transport: &Transport, request: &Request<'_>) -> Result<Order, Error> {
    let names: Vec<_> = request.names.iter().cloned().map(Identifier::Dns).collect();
    if let Some(old) = request.replaces.and_then(|old| CertificateIdentifier::try_from(&old.key.cert[0]).ok()) {
        // An authority may not know the field or the certificate, or may count that as replaced already.
        match account.new_order(&NewOrder::new(&names).replaces(old)).await {
            Err(error) if !transport.is_out_of_service() && !transport.is_limited() => {
                tracing::debug!("ACME: ordering without `replaces`: {error}");
            }
            outcome => return outcome,
        }
    }
    account.new_order(&NewOrder::new(&names)).await
}

/// For the names that the account has not proved lately.
async fn proofs_for(order: &mut Order, challenges: &[AcmeChallenge]) -> Result<Vec<Proof>, Error> {
    let mut proofs = Vec::new();
    let mut authorizations = order.authorizations();
    while let Some(authorization) = authorizations.next().await {
        let mut authorization = authorization?;
        if authorization.status != AuthorizationStatus::Pending {
            continue;
        }
        let name = authorization.identifier().to_string();
        let is_offered = |it: &AcmeChallenge| authorization.challenges.iter().any(|offer| offer.r#type == type_of(*it));
        let none =
            || Error::Other(format!("the authority offers no challenge for {name} that this edge may use").into());
        let challenge = challenges.iter().copied().find(is_offered).ok_or_else(none)?;
        let offer = authorization.challenge(type_of(challenge)).ok_or_else(none)?;
        let key_authorization = offer.key_authorization().as_str().into();
        proofs.push(Proof { challenge, name, token: offer.token.clone(), key_authorization, made: Timestamp::now() });
    }
    Ok(proofs)
}

/// A short outage must not waste a validation, so it only makes for another pause.
async fn poll_while(status: OrderStatus, order: &mut Order, transport: &Transport) -> Result<OrderStatus, Error> {
    let mut usual_pause = FIRST_POLL_PAUSE;
    while order.state().status == status {
        let pause = transport.retry_after().unwrap_or_default().max(usual_pause);
        if pause >= transport.time_left() {
            return Err(Error::Timeout(None));
        }
        thread::sleep(pause);
        usual_pause = MAX_POLL_PAUSE.min(2 * usual_pause);
        match order.refresh().await {
            Err(error) if !transport.is_out_of_service() && !transport.is_limited() => return Err(error),
            _ => {}
        }
    }
    Ok(order.state().status)
}

/// The order itself seldom says.
async fn why_invalid(order: &mut Order) -> Error {
    let mut authorizations = order.authorizations();
    while let Some(Ok(mut authorization)) = authorizations.next().await {
        let Ok(state) = authorization.refresh().await else { break };
        if let Some((offer, problem)) = state.challenges.iter().find_map(|it| Some((it, it.error.as_ref()?))) {
            let challenge =
                if offer.r#type == ChallengeType::Http01 { AcmeChallenge::Http01 } else { AcmeChallenge::TlsAlpn01 };
            let detail = problem.detail.as_deref().or(problem.r#type.as_deref()).unwrap_or_default();
            return Error::Other(format!("{} failed {challenge}: {detail}", state.identifier()).into());
        }
    }
    order.state().error.clone().map_or(Error::Other("the authority found the order invalid".into()), Error::Api)
}

fn type_of(challenge: AcmeChallenge) -> ChallengeType {
    match challenge {
        AcmeChallenge::TlsAlpn01 => ChallengeType::TlsAlpn01,
        AcmeChallenge::Http01 => ChallengeType::Http01,
    }
}
