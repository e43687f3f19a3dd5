//! One worker's turn: it takes the certificate whose need is greatest, and asks about it or orders it.

use std::sync::atomic::Ordering::{AcqRel, Relaxed, Release};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use prometheus::{IntCounterVec, register_int_counter_vec};
use whorl_schemas::Timestamp;

use super::authority::{Failure, Request, Stage};
use super::challenges::Proof;
use super::limits::{Attempts, Budget};
use super::{Acme, AcmeChallenge, Certificate, Managed, after, lock};

/// It keeps all workers together well below the authority's limit on requests a second.
const PAUSE: Duration = Duration::from_millis(500);
const PAUSE_FOR_ANOTHER_EDGE: Duration = Duration::from_secs(2);
const PAUSE_WITH_NO_DISK: Duration = Duration::from_secs(60);
/// With no record on disk, only a process that has lived this long is sure not to be in a crash loop.
const UNRECORDED_AFTER: Duration = Duration::from_secs(3600);

static ORDERS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    let help = "Orders for certificates, by their outcome.";
    let orders =
        register_int_counter_vec!("whorl_edge_acme_orders_total", help, &["outcome"]).expect("it is made once");
    ["issued", "failed", "unavailable"].iter().for_each(|outcome| orders.with_label_values(&[outcome]).reset());
    orders
});

enum Task {
    Ask(Arc<Certificate>),
    Order,
}

pub(super) fn take_turn(acme: &Acme) -> Duration {
    LazyLock::force(&ORDERS);
    let wanted = acme.wanted.load_full();
    let budget = acme.budget().clone();
    let due = wanted.iter().filter(|it| !it.is_taken.load(Relaxed) && task_for(acme, it, &budget).is_some());
    // Names that keep failing must not use up the orders of those that would succeed.
    let next = due.min_by_key(|managed| {
        let state = managed.state();
        (state.record.attempts.errors, state.certificate().map(|it| it.not_after))
    });
    let Some(managed) = next else { return PAUSE };
    if managed.is_taken.swap(true, AcqRel) {
        return Duration::ZERO;
    }
    match task_for(acme, managed, &budget) {
        Some(Task::Ask(certificate)) => ask(acme, managed, &certificate),
        Some(Task::Order) => order_if_still_due(acme, managed),
        None => {}
    }
    managed.is_taken.store(false, Release);
    PAUSE
}

fn task_for(acme: &Acme, managed: &Managed, budget: &Budget) -> Option<Task> {
    let now = Timestamp::now();
    let state = managed.state();
    match state.certificate() {
        _ if budget.is_held(now) => None,
        Some(it) if state.record.renewal.ask_at <= now && !it.has_expired(now) => Some(Task::Ask(Arc::clone(it))),
        _ => {
            let due = managed.order_due_at(&state, acme.fleet.is_alone()).max(state.left_until);
            (due.max(budget.allowed_at()) <= now).then_some(Task::Order)
        }
    }
}

fn ask(acme: &Acme, managed: &Managed, certificate: &Arc<Certificate>) {
    let advice = acme.authority.advice_on(certificate);
    if managed.certificate().is_some_and(|held| Arc::ptr_eq(&held, certificate)) {
        _ = managed.change(|record| record.renewal.take(advice, certificate, Timestamp::now()));
    }
}

fn order_if_still_due(acme: &Acme, managed: &Managed) {
    managed.read_again();
    if !acme.fleet.claim(acme, managed) {
        managed.state().left_until = after(Timestamp::now(), PAUSE_FOR_ANOTHER_EDGE);
        return;
    }
    // The disk or the fleet may have brought a certificate, or word of another's failure.
    let now = Timestamp::now();
    if managed.order_due_at(&managed.state(), acme.fleet.is_alone()) > now || !change_budget(acme, |it| it.spend(now)) {
        return;
    }
    let before = managed.state().record.attempts.clone();
    managed.is_awaited.store(false, Relaxed);
    match managed.change(|record| record.attempts.begin(now)) {
        Err(cause) if acme.created.elapsed() < UNRECORDED_AFTER => {
            change_budget(acme, Budget::refund);
            // It is this edge's fault alone, so the record that the fleet shares stays as it was.
            let mut state = managed.state();
            state.record.attempts = before;
            state.record.attempts.trouble = Some(cause);
            state.left_until = after(now, PAUSE_WITH_NO_DISK);
        }
        _ => order(acme, managed, &before),
    }
}

fn order(acme: &Acme, managed: &Managed, before: &Attempts) {
    let names = managed.names.join(", ");
    let first = acme.forced_challenge.or(before.challenge).unwrap_or_else(|| *lock(&acme.last_working_challenge));
    let challenges = [first, acme.forced_challenge.unwrap_or(first.other())];
    let old = managed.certificate();
    let is_adopted = managed.state().record.renewal.is_adopted;
    let announce = |proofs: &[Proof]| {
        acme.challenges.add(proofs);
        acme.fleet.announce(acme, managed, proofs);
    };
    tracing::info!("ACME: ordering a certificate for {names} by {first}");
    let replaces = old.as_deref().filter(|_| !is_adopted);
    match acme.authority.order(&Request {
        names: &managed.names,
        replaces,
        challenges: &challenges,
        announce: &announce,
    }) {
        Ok(issued) => {
            let lifetime = issued.certificate.lifetime();
            let expires = issued.certificate.not_after;
            managed.install(issued, false, |attempts| {
                attempts.succeed(lifetime, Timestamp::now());
                attempts.challenge = Some(first);
            });
            *lock(&acme.last_working_challenge) = first;
            change_budget(acme, Budget::note_answer);
            ORDERS.with_label_values(&["issued"]).inc();
            tracing::info!("ACME: got a certificate for {names}, until {expires}");
        }
        Err(failure) => {
            note_failure(acme, managed, before, first, &failure);
            let next = managed.order_due_at(&managed.state(), acme.fleet.is_alone());
            let next = next.max(acme.budget().allowed_at());
            tracing::warn!("ACME: the order for {names} failed: {}; the next is at {next}", failure.cause);
        }
    }
}

fn note_failure(acme: &Acme, managed: &Managed, before: &Attempts, challenge: AcmeChallenge, failure: &Failure) {
    let now = Timestamp::now();
    change_budget(acme, |budget| {
        if failure.stage == Stage::Account {
            budget.refund();
        }
        if failure.is_outage { budget.note_outage(failure.retry_after, now) } else { budget.note_answer() }
    });
    _ = managed.change(|record| {
        let attempts = &mut record.attempts;
        if failure.is_outage {
            attempts.call_off(before, failure.cause.clone(), failure.retry_after, now);
        } else {
            attempts.fail(failure.cause.clone(), failure.retry_after, now);
        }
        if failure.stage == Stage::Validating {
            attempts.challenge = Some(challenge.other());
        }
    });
    ORDERS.with_label_values(&[if failure.is_outage { "unavailable" } else { "failed" }]).inc();
}

fn change_budget<T>(acme: &Acme, change: impl FnOnce(&mut Budget) -> T) -> T {
    let mut budget = acme.budget();
    let outcome = change(&mut budget);
    _ = acme.folder.write_json(&acme.folder.budget_file(), &*budget);
    outcome
}
