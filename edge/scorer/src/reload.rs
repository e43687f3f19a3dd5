//! Reads the operator's files, and reads them again when they change.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;

use arc_swap::ArcSwap;
use whorl_rules::Rules;
use whorl_snapshot::Snapshot;

use crate::bots::Bots;
use crate::browsers::{BUILT_IN, Browsers};
use crate::model::{MAX_SHADOWS, Model, Shadow};
use crate::rules_file::RulesFile;
use crate::setup::{Own, Setup};
use crate::watch::{POLL_INTERVAL, Watch};
use crate::{Error, Options};

const MAX_FILE_BYTES: u64 = 256 << 20;
/// More rules files than this take turns at being looked at.
const FILES_PER_POLL: usize = 100;
/// With one more poll for a change to stand still, that makes a second.
const MAX_TURNS: usize = 3;

#[derive(Clone, Copy)]
enum Part {
    Model,
    Shadow(usize),
    AttackModel,
    Bots,
    Browsers,
    Snapshot,
}

struct Watched {
    part: Part,
    watch: Watch,
    refusal: Option<Error>,
}

pub(crate) fn read(path: &Path) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    match File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(length) if length as u64 > MAX_FILE_BYTES => Err(Error::in_file(path, "it has over 256 MiB")),
        Ok(_) => Ok(bytes),
        Err(error) => Err(Error::in_file(path, error)),
    }
}

/// At the start there is nothing to fall back on, so a bad file is an error.
pub(crate) fn start(options: &Options) -> Result<Arc<ArcSwap<Setup>>, Error> {
    if options.shadow_models.len() >= MAX_SHADOWS {
        return Err(Error(format!(
            "{} shadow models are past the limit of {}",
            options.shadow_models.len(),
            MAX_SHADOWS - 1
        )));
    }
    let rules_file = options.rules.as_deref().map(|path| RulesFile::open(path, Rules::parse)).transpose()?;
    let mut setup = Own {
        is_model_chosen: options.model.is_some(),
        model: Arc::new(Model::load(None)?),
        shadows: Vec::new(),
        attack_model: Arc::new(whorl_attack::Model::built_in()),
        bots: Arc::new(Bots::built_in()),
        browsers: Arc::clone(&BUILT_IN),
        snapshot: None,
        refusals: Vec::new(),
    };
    let snapshot = options.snapshot.as_ref().filter(|path| !path.is_dir());
    let shadows = options.shadow_models.iter().enumerate().map(|(index, path)| (Part::Shadow(index), Some(path)));
    let parts = [
        (Part::Model, &options.model),
        (Part::AttackModel, &options.attack_model),
        (Part::Bots, &options.bots),
        (Part::Browsers, &options.browsers),
    ];
    let parts =
        parts.into_iter().map(|(part, path)| (part, path.as_ref())).chain([(Part::Snapshot, snapshot)]).chain(shadows);
    let mut watched = Vec::new();
    for (part, path) in parts.filter_map(|(part, path)| Some((part, path?))) {
        let mut it = Watched { part, watch: Watch::new(path.clone()), refusal: None };
        it.load(&mut setup)?;
        watched.push(it);
    }
    let current = Arc::new(ArcSwap::from_pointee(Setup::new(setup, rules_file, options.dry_run)));
    if options.rules.is_some() {
        watch_rules(&current)?;
    }
    if !watched.is_empty() {
        poll(&current, move |current| refresh(current, &mut watched))?;
    }
    Ok(current)
}

impl Watched {
    fn load(&mut self, setup: &mut Own) -> Result<(), Error> {
        let path = &self.watch.begin_reading();
        match self.part {
            Part::Model => setup.model = Arc::new(Model::load(Some(path))?),
            Part::Shadow(index) => {
                _ = setup.shadows.splice(
                    index..setup.shadows.len().min(index + 1),
                    [Arc::new(Shadow::new(path, Model::load(Some(path))?))],
                )
            }
            Part::AttackModel => {
                let model = whorl_attack::Model::from_bytes(&read(path)?);
                setup.attack_model = Arc::new(model.map_err(|error| Error::in_file(path, error))?);
            }
            Part::Bots => {
                self.watch.files.truncate(1);
                setup.bots = Arc::new(Bots::load(Some(path), &mut self.watch.files)?);
            }
            Part::Browsers => {
                let more = Browsers::parse(&read(path)?).map_err(|cause| Error::in_file(path, cause))?;
                setup.browsers = Arc::new(BUILT_IN.with(&more));
            }
            // A copy, since someone may write over a file of their own.
            Part::Snapshot => {
                let bytes = fs::read(path).map_err(|error| Error::in_file(path, error))?;
                setup.snapshot =
                    Some(Arc::new(Snapshot::from_bytes(&bytes).map_err(|error| Error::in_file(path, error))?));
            }
        }
        Ok(())
    }
}

/// Starts the thread that reads rules files again, unless it runs already.
pub(crate) fn watch_rules(current: &Arc<ArcSwap<Setup>>) -> Result<(), Error> {
    if current.load().upkeep.are_rules_watched.swap(true, Relaxed) {
        return Ok(());
    }
    let mut round = 0;
    poll(current, move |current| {
        let files = current.load().parts.rules_files();
        let turns = files.len().div_ceil(FILES_PER_POLL).clamp(1, MAX_TURNS);
        round = (round + 1) % turns;
        if files.iter().enumerate().filter(|(index, file)| file.refresh(index % turns == round)).count() > 0 {
            Setup::change(current, |_| ());
        }
    })
}

fn refresh(current: &ArcSwap<Setup>, watched: &mut [Watched]) {
    let mut changed = None;
    for it in watched.iter_mut() {
        if it.watch.is_due() {
            it.refusal = it.load(changed.get_or_insert_with(|| current.load().own.clone())).err();
        }
    }
    if let Some(mut own) = changed {
        own.refusals = watched.iter().filter_map(|it| it.refusal.clone()).collect();
        Setup::change_own(current, own);
    }
}

/// Does the work again and again on a thread of its own, which ends with the last scorer.
fn poll(current: &Arc<ArcSwap<Setup>>, mut work: impl FnMut(&ArcSwap<Setup>) + Send + 'static) -> Result<(), Error> {
    let current = Arc::downgrade(current);
    let thread = thread::Builder::new().name("whorl-reload".into()).spawn(move || {
        loop {
            thread::sleep(POLL_INTERVAL);
            let Some(current) = current.upgrade() else { return };
            work(&current);
        }
    });
    thread.map(drop).map_err(|error| Error(error.to_string()))
}
