//! Reads the operator's files, and reads them again when they change.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, SystemTime};

use arc_swap::ArcSwap;
use whorl_rules::{ListSource, Rules};
use whorl_snapshot::Snapshot;

use crate::bots::Bots;
use crate::browsers::{BUILT_IN, Browsers};
use crate::lists::next_list;
use crate::model::{MAX_SHADOWS, Model, Shadow};
use crate::setup::{Own, Setup};
use crate::{Error, Options};

const POLL_INTERVAL: Duration = Duration::from_millis(250);
const MAX_FILE_BYTES: u64 = 256 << 20;

#[derive(Clone, PartialEq)]
enum Part {
    Rules,
    List(ListSource),
    Model,
    Shadow(usize),
    AttackModel,
    Bots,
    Browsers,
    Snapshot,
}

/// A part, with the files that it was last read from.
struct Watched {
    part: Part,
    files: Vec<PathBuf>,
    read_at: Stamps,
    seen_at: Stamps,
    refusal: Option<Error>,
}

type Stamps = Vec<Option<(u64, SystemTime)>>;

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
    let mut setup = Own {
        is_model_chosen: options.model.is_some(),
        rules: Arc::default(),
        lists: Default::default(),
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
        (Part::Rules, &options.rules),
        (Part::Model, &options.model),
        (Part::AttackModel, &options.attack_model),
        (Part::Bots, &options.bots),
        (Part::Browsers, &options.browsers),
    ];
    let parts =
        parts.into_iter().map(|(part, path)| (part, path.as_ref())).chain([(Part::Snapshot, snapshot)]).chain(shadows);
    let mut watched = Vec::new();
    for (part, path) in parts.filter_map(|(part, path)| Some((part, path?))) {
        let mut it = Watched::new(part, path.clone());
        it.load(&mut setup)?;
        watched.push(it);
    }
    settle(&mut watched, &mut setup);
    let current = Arc::new(ArcSwap::from_pointee(Setup::new(setup)));
    if !watched.is_empty() {
        let current = Arc::downgrade(&current);
        let thread = thread::Builder::new().name("whorl-reload".into());
        thread.spawn(move || watch(&current, watched)).map_err(|error| Error(error.to_string()))?;
    }
    Ok(current)
}

/// Reads the lists that the rules have come to name, forgets those that they no longer name, and gathers the refusals.
///
/// A bad list is no error even at the start. Something else may fill it, and only its own rules have to wait for that.
fn settle(watched: &mut Vec<Watched>, setup: &mut Own) {
    let rules = Arc::clone(&setup.rules);
    let is_named = |source: &ListSource| rules.external_lists().any(|list| list.source == *source);
    watched.retain(|it| !matches!(&it.part, Part::List(source) if !is_named(source)));
    setup.lists.retain(|source, _| is_named(source));
    let rules_file = watched.iter().find(|it| it.part == Part::Rules).map(|it| it.files[0].clone()).unwrap_or_default();
    for list in rules.external_lists() {
        let part = Part::List(list.source.clone());
        if let ListSource::File(name) = &list.source
            && !watched.iter().any(|it| it.part == part)
        {
            let mut it = Watched::new(part, rules_file.with_file_name(name));
            it.refusal = it.load(setup).err();
            watched.push(it);
        }
    }
    setup.refusals = watched.iter().filter_map(|it| it.refusal.clone()).collect();
}

impl Watched {
    fn new(part: Part, file: PathBuf) -> Self {
        Self { part, files: vec![file], read_at: Vec::new(), seen_at: Vec::new(), refusal: None }
    }

    fn stamps(&self) -> Stamps {
        self.files.iter().map(|path| fs::metadata(path).and_then(|it| Ok((it.len(), it.modified()?))).ok()).collect()
    }

    fn load(&mut self, setup: &mut Own) -> Result<(), Error> {
        self.read_at = self.stamps();
        let path = &self.files[0].clone();
        match self.part.clone() {
            Part::Rules => {
                let mut rules = Rules::parse(&read(path)?).map_err(|mistakes| Error::in_file(path, mistakes))?;
                rules.keep_counts_of(&setup.rules);
                setup.rules = Arc::new(rules);
            }
            Part::List(source) => {
                let items = next_list(&setup.rules, &source, setup.lists.get(&source).map(|it| &**it), &read(path)?);
                setup.lists.insert(source, items.map_err(|cause| Error::in_file(path, cause))?);
            }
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
                self.files.truncate(1);
                setup.bots = Arc::new(Bots::load(Some(path), &mut self.files)?);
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

fn watch(current: &Weak<ArcSwap<Setup>>, mut watched: Vec<Watched>) {
    loop {
        thread::sleep(POLL_INTERVAL);
        let Some(current) = current.upgrade() else { return };
        let mut changed = None;
        for it in &mut watched {
            let stamps = it.stamps();
            // Half of a rules file may well be valid, so a file must have stood still for one round.
            if std::mem::replace(&mut it.seen_at, stamps.clone()) == stamps && stamps != it.read_at {
                it.refusal = it.load(changed.get_or_insert_with(|| current.load().own.clone())).err();
            }
        }
        if let Some(mut setup) = changed {
            settle(&mut watched, &mut setup);
            Setup::change_own(&current, setup);
        }
    }
}
