//! The window, for those who read it beside the ranker.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use foldhash::HashSet;
use whorl_aggregator_core::{Load, MinuteRecord, Split, Survey, Window};
use whorl_schemas::Ja4;
use whorl_schemas::span::Minute;

use crate::shards::{Missing, Rankers};

/// Whoever holds it holds up the tick. What needs its keys goes through the methods here, which ask the rankers if those
/// have them.
#[derive(Clone)]
pub struct SharedWindow {
    window: Arc<RwLock<Window>>,
    rankers: Option<Arc<Rankers>>,
}

impl SharedWindow {
    pub(crate) fn new(window: Window, rankers: Option<Arc<Rankers>>) -> Self {
        Self { window: Arc::new(RwLock::new(window)), rankers }
    }

    pub fn read(&self) -> RwLockReadGuard<'_, Window> {
        self.window.read().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn write(&self) -> RwLockWriteGuard<'_, Window> {
        self.window.write().unwrap_or_else(PoisonError::into_inner)
    }

    /// The minutes in which a fingerprint had requests.
    pub fn loads_of(&self, ja4: Ja4) -> Result<BTreeMap<Minute, Load>, Missing> {
        self.rankers.as_ref().map_or_else(|| Ok(self.read().loads_of(ja4)), |rankers| rankers.loads_of(ja4))
    }

    /// It lets go of the window between stripes, so that a tick never waits long.
    pub fn survey(&self, split: Split, among: Option<&HashSet<Ja4>>) -> Result<Survey, Missing> {
        if let Some(rankers) = &self.rankers {
            return rankers.survey(split, among);
        }
        let stripes = self.read().stripes();
        Ok((0..stripes)
            .map(|stripe| Survey::of(&self.read(), stripe, split, among))
            .fold(Survey::default(), Survey::and))
    }

    /// [`Window::take_unsaved`]. While a shard is missing, the minutes in the window stay unsaved.
    pub(crate) fn take_unsaved(&self, from: Minute) -> Option<MinuteRecord> {
        let window = self.read();
        let mut record = window.take_unsaved(from)?;
        let is_inside = window.span().contains(record.minute);
        drop(window);
        if let Some(rankers) = self.rankers.as_ref().filter(|_| is_inside) {
            let traffic = rankers.traffic(record.minute).inspect_err(|_| self.read().mark_unsaved(record.minute));
            record.traffic = traffic.ok()?;
        }
        Some(record)
    }
}
