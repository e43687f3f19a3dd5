use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use arc_swap::{ArcSwap, Cache};
use whorl_agents::{app, classify};
use whorl_attack::{Attack, Inspector};
use whorl_bot_auth::{Nonces, is_signed};
use whorl_catboost::Category;
use whorl_schemas::{Action, ProtectMode, Request, Timestamp};
use whorl_snapshot::{Reader, Snapshot};

use crate::behaviour::{by_model, look_up};
use crate::bots::{self, Bot};
use crate::bundle::Compiled;
use crate::claims::Claims;
use crate::detection::{Finding, Findings};
use crate::dns::{CachedNames, Names};
use crate::evidence::Seen;
use crate::features::Features;
use crate::model::MAX_SHADOWS;
use crate::setup::Setup;
use crate::signed::{Step, signer_of};
use crate::sites::Selected;
use crate::{BotCategory, Error, Options, ShadowReport, Verdict, heuristics, reload};

/// Gives verdicts. Give each thread its own clone; they share the files, the rate limits, the DNS answers and
/// the memory of used signatures.
#[derive(Clone)]
pub struct Scorer {
    pub(crate) setup: Cache<Arc<ArcSwap<Setup>>, Arc<Setup>>,
    /// What `setup` caches.
    pub(crate) current: Arc<ArcSwap<Setup>>,
    reader: Option<Reader>,
    max_snapshot_age: Duration,
    names: Option<Arc<Names>>,
    nonces: Arc<Nonces>,
    pub(crate) site: Selected,
    pub(crate) inspector: Inspector,
    claims: Claims,
}

impl Scorer {
    /// Reads the files, and starts the threads that follow them. Those end with the last clone.
    pub fn open(options: Options) -> Result<Self, Error> {
        // Both are built on first use, which must not fall to a request.
        app("a");
        classify("a");
        let folder = options.snapshot.as_ref().filter(|path| path.is_dir());
        let current = reload::start(&options)?;
        Ok(Self {
            reader: folder.map(|path| Reader::watch(path).map_err(|error| Error::in_file(path, error))).transpose()?,
            setup: Cache::new(Arc::clone(&current)),
            current,
            max_snapshot_age: options.max_snapshot_age,
            names: Names::start(options.dns)?.map(Arc::new),
            nonces: Arc::default(),
            site: Selected::default(),
            inspector: Inspector::default(),
            claims: Claims::default(),
        })
    }

    /// It waits for nothing, and allocates only for a signed request or a compressed body. Each call counts toward
    /// the rate limits, and uses up the request's signature.
    pub fn score(&mut self, request: &Request<'_>) -> Verdict<'_> {
        self.score_by(request, None)
    }

    /// With a snapshot that is `given` in place of its own.
    #[doc(hidden)]
    pub fn score_by(&mut self, request: &Request<'_>, given: Option<&Snapshot>) -> Verdict<'_> {
        let attack = self.inspect(request);
        self.score_inspected(request, given, attack)
    }

    /// The rest of [`Self::score_by`], after [`Self::inspect`].
    #[doc(hidden)]
    pub fn score_inspected(&mut self, request: &Request<'_>, given: Option<&Snapshot>, attack: Attack) -> Verdict<'_> {
        let now = request.ts.unwrap_or_else(Timestamp::now);
        let (mut verdict, seen) = self.assess(request, given, attack, now, Step::Final);
        decide(&mut verdict, seen, request, now);
        verdict
    }

    /// The verdict, if the rules refuse the request whatever a whole inspection would show. Only then is it counted.
    #[doc(hidden)]
    pub fn score_if_refused(&mut self, request: &Request<'_>, attack_so_far: Attack) -> Option<Verdict<'_>> {
        let now = request.ts.unwrap_or_else(Timestamp::now);
        let nonces = is_signed(request).then(|| Arc::clone(&self.nonces));
        let (mut verdict, seen) = self.assess(request, None, attack_so_far, now, Step::Provisional);
        let rules = verdict.rules;
        if verdict.is_dry_run || !verdict.with_facts(request, |facts| rules.refuses_uninspected(facts, now)) {
            return None;
        }
        decide(&mut verdict, seen, request, now);
        if matches!(verdict.action(), Action::Allow | Action::Log) {
            return None;
        }
        if let Some(nonces) = nonces.filter(|_| verdict.findings.has(Finding::Signed)) {
            _ = signer_of(request, &verdict.setup.bots, &nonces, now, Step::Final);
        }
        Some(verdict)
    }

    /// A verdict with no decision yet, and what a model's score rests on, if one was asked. It counts nothing.
    #[inline(always)]
    fn assess(
        &mut self,
        request: &Request<'_>,
        given: Option<&Snapshot>,
        attack: Attack,
        now: Timestamp,
        step: Step,
    ) -> (Verdict<'_>, Option<Seen>) {
        let setup = self.setup.load();
        let (agent, bot) = request.ua.map(|ua| self.claims.of(ua, setup)).unzip();
        let bot = bot.flatten();
        let mut findings = Findings::default();
        let look_up = |snapshot: &Snapshot| {
            let is_fresh = now.since(Timestamp::from_millis(snapshot.generation())) <= self.max_snapshot_age;
            is_fresh.then(|| look_up(snapshot, &setup.browsers, request, agent))
        };
        let known =
            given.or(setup.own.snapshot.as_deref()).map(look_up).or_else(|| self.reader.as_ref()?.with(look_up));
        let lacked = match known {
            None => Some(Finding::NoSnapshot),
            Some(None) => Some(Finding::StaleSnapshot),
            Some(Some(known)) => known.signals.is_none().then_some(Finding::Unseen),
        };
        let known = known.flatten().unwrap_or_default();

        let signed = is_signed(request).then(|| signer_of(request, &setup.bots, &self.nonces, now, step));
        let signer = signed.and_then(|signed| signed.map_err(|failure| findings.add(failure)).ok());
        match (bot, agent) {
            _ if signer.is_some() => {
                findings.add_if(bot.is_some(), Finding::Crawler);
                findings.add(Finding::Signed);
                findings.add(Finding::Verified);
            }
            (Some(bot), _) => check(bot, request, self.names.as_deref(), &mut findings),
            (None, Some(agent)) => {
                heuristics::examine(&setup.browsers, request, agent, known.pairing_networks, &mut findings)
            }
            (None, None) => {}
        }
        findings.add_if(request.ja4.is_some_and(|ja4| setup.browsers.is_greased(ja4)), Finding::GreasedJa4);
        let bot = signer.or(bot);
        let features = Features::new(request, agent, &known);
        let certain = findings.score();
        let mut seen = None;
        let describes_a_client = request.ja4.is_some() || request.ua.is_some() || request.ip.is_some();
        let score = certain.or_else(|| {
            findings.add_if(request.ja4.is_none(), Finding::NoJa4);
            lacked.into_iter().for_each(|lacked| findings.add(lacked));
            let (score, evidence) =
                describes_a_client.then(|| by_model(setup, request, &features, &known, &mut findings))?;
            seen = Some(evidence);
            Some(score)
        });
        let category = bot.map(|bot| bot.category).or(findings.has(Finding::Crawler).then_some(BotCategory::Other));
        // Rules and origins are told only a real JA4's signals.
        let signals = known.signals.filter(|_| request.ja4.is_some());
        let decision = Default::default();
        let is_dry_run = self.site.dry_run || setup.is_dry_run;
        let solved_challenge = request.solved_challenge;
        let verdict = Verdict {
            score,
            attack,
            findings,
            bot,
            category,
            signals,
            features,
            shadow_scores: [None; MAX_SHADOWS],
            setup,
            rules: self.site.rules.as_deref().unwrap_or(&setup.rules),
            sites_protect: self.site.protect,
            decision,
            solved_challenge,
            is_dry_run,
            is_by_protection: false,
        };
        (verdict, seen)
    }

    /// Waits for the DNS answer that `request` needs, if any. A replay of a log calls this before [`Self::score`].
    pub fn wait_for_dns(&mut self, request: &Request<'_>) {
        if let Some((names, ip)) = self.missing_names(request) {
            names.wait_for(ip);
        }
    }

    /// Whether the DNS answer that `request` needs is still to come. The first call asks for it.
    #[doc(hidden)]
    pub fn awaits_dns(&mut self, request: &Request<'_>) -> bool {
        self.missing_names(request).is_some_and(|(names, ip)| !names.is_settled(ip))
    }

    fn missing_names(&mut self, request: &Request<'_>) -> Option<(&Names, IpAddr)> {
        let names = self.names.as_deref()?;
        let ip = request.ip?.to_canonical();
        let bot = self.claims.of(request.ua?, self.setup.load()).1.filter(|bot| bot.is_checked_by_dns())?;
        (bots::is_public(ip) && bot.has_address(ip, Some(names)).is_none()).then_some((names, ip))
    }

    /// The names of the addresses that have claimed to be bots, to be given to [`Self::restore_names`] after a restart.
    #[doc(hidden)]
    pub fn cached_names(&self) -> CachedNames {
        self.names.as_deref().map(Names::cached).unwrap_or_default()
    }

    #[doc(hidden)]
    pub fn restore_names(&self, cached: CachedNames) {
        if let Some(names) = &self.names {
            names.restore(cached);
        }
    }

    /// The hub's switch for protection, and whether this is a dry run.
    #[doc(hidden)]
    pub fn protect_switch(&self) -> (Option<ProtectMode>, bool) {
        let setup = self.current.load();
        (setup.protect, setup.is_dry_run)
    }

    /// Applies a hub's policy bundle to all clones, and returns its version. After an error, the old one stays.
    #[doc(hidden)]
    pub fn apply_bundle(&self, bundle: &[u8]) -> Result<u64, Error> {
        Compiled::from_json(bundle).and_then(|it| Setup::change_bundle(&self.current, it)).map_err(Error)
    }

    /// Why the newest version of a file is not in use, for logs and health checks. The one before it is.
    pub fn refusals(&self) -> Vec<Error> {
        let of_folder = self.reader.as_ref().and_then(Reader::refusal).map(Error);
        let setup = self.current.load();
        let of_rules = setup.parts.rules_files().into_iter().flat_map(|file| file.refusals());
        of_rules.chain(setup.own.refusals.iter().cloned()).chain(of_folder).collect()
    }

    /// How long ago the snapshot in use was made. `None` if there is none.
    pub fn snapshot_age(&self) -> Option<Duration> {
        let of_file = self.current.load().own.snapshot.as_deref().map(Snapshot::age);
        of_file.or_else(|| self.reader.as_ref()?.age())
    }

    /// How each shadow model has differed.
    pub fn shadow_reports(&self) -> Vec<ShadowReport> {
        self.current.load().shadows.iter().map(|shadow| shadow.report()).collect()
    }

    /// The names of the rules in use, in their order.
    pub fn rule_names(&self) -> Vec<String> {
        self.current.load().rules.names().map(Into::into).collect()
    }
}

impl fmt::Debug for Scorer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scorer").field("reader", &self.reader).finish_non_exhaustive()
    }
}

fn check(bot: &Bot, request: &Request<'_>, names: Option<&Names>, findings: &mut Findings) {
    findings.add(Finding::Crawler);
    findings.add(match request.ip.and_then(|ip| bot.has_address(ip.to_canonical(), names)) {
        Some(true) => Finding::Verified,
        Some(false) if request.ua.is_some_and(|ua| bot.runs_on_devices_as(ua)) => Finding::Unchecked,
        Some(false) => Finding::Impostor,
        None => Finding::Unchecked,
    });
}

/// Runs the shadow models and the rules, which both count the request.
fn decide(verdict: &mut Verdict<'_>, seen: Option<Seen>, request: &Request<'_>, now: Timestamp) {
    let setup = verdict.setup;
    if let Some((seen, own)) = seen.zip(verdict.score) {
        for (shadow, score) in setup.shadows.iter().zip(&mut verdict.shadow_scores) {
            let hashed = verdict.features.categories().map(Category::of);
            *score = Some(shadow.count(seen.limit(shadow.model.rate(&verdict.features, &hashed), &shadow.model), own));
        }
    }
    let later_scores = verdict.attack.later_scores();
    verdict.decision = verdict.with_facts(request, |facts| verdict.rules.decide_with(facts, later_scores, now));
    verdict.decision.protect = verdict.decision.protect.or(verdict.sites_protect);
}
