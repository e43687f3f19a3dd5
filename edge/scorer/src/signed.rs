//! Which known bot has signed a request, by Web Bot Auth.

use whorl_bot_auth::{Failure, Nonces, verify};
use whorl_schemas::{Request, Timestamp};

use crate::bots::{Bot, Bots};
use crate::detection::Finding;

/// Whether a request is being scored for the last time. Only then may its signature be used up.
#[derive(Clone, Copy)]
pub(crate) enum Step {
    Provisional,
    Final,
}

/// For a request that has a signature. The error says why that does not verify.
#[cold]
pub(crate) fn signer_of<'a>(
    request: &Request<'_>,
    bots: &'a Bots,
    nonces: &Nonces,
    now: Timestamp,
    step: Step,
) -> Result<&'a Bot, Finding> {
    let valid = verify(request, bots.signers(), now).map_err(finding_for)?;
    let is_fresh = match step {
        Step::Provisional => nonces.are_unspent(request, &valid),
        Step::Final => nonces.spend(request, &valid),
    };
    if !is_fresh {
        return Err(Finding::SignatureReplayed);
    }
    valid.first().and_then(|signature| bots.named(&signature.signer.name)).ok_or(Finding::SignatureUnknown)
}

fn finding_for(failure: Failure) -> Finding {
    match failure {
        Failure::Malformed => Finding::SignatureMalformed,
        Failure::Scope => Finding::SignatureScope,
        Failure::UnknownKey => Finding::SignatureUnknown,
        Failure::OutOfDate => Finding::SignatureOutOfDate,
        Failure::Mismatch => Finding::SignatureMismatch,
    }
}
