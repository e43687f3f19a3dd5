//! A file's named lists, for `in $name`.

use std::cell::Cell;
use std::collections::BTreeMap;

use super::cursor::Cursor;
use super::refused;
use crate::list::ExternalList;
use crate::mistake::Mistake;

#[derive(Default)]
pub(crate) struct Lists {
    pub(crate) by_name: BTreeMap<String, List>,
    used_items: Cell<usize>,
}

pub(crate) enum List {
    Written(Vec<String>),
    External(ExternalList),
}

impl Lists {
    /// Each rule has a copy of the written lists that it names.
    const MAX_USED_ITEMS: usize = 1_000_000;

    pub(crate) fn external(&self) -> impl Iterator<Item = &ExternalList> {
        self.by_name.values().filter_map(|list| match list {
            List::Written(_) => None,
            List::External(list) => Some(list),
        })
    }

    /// Passes `$name`, if that comes next and is an external list.
    pub(super) fn eat_external(cursor: &mut Cursor<'_>) -> Option<ExternalList> {
        let mut ahead = cursor.clone();
        let lists = cursor.lists.filter(|_| ahead.eat("$"))?;
        let List::External(list) = lists.by_name.get(ahead.word())? else { return None };
        ahead.advance(list.name.len());
        *cursor = ahead;
        Some(list.clone())
    }

    /// Reads the name after a `$`, and each of that list's items as a value of the field's type.
    pub(super) fn items<T>(
        &self,
        cursor: &mut Cursor<'_>,
        read: impl Fn(&str) -> Option<T>,
    ) -> Result<Vec<T>, Mistake> {
        let at = cursor.at();
        let name = cursor.word();
        let help = "define it under a line [lists], as in office = [\"192.0.2.0/24\"]";
        let unknown = || {
            let managed = refused::mistake(&format!("${name}"), at).filter(|_| name.contains('.'));
            managed.unwrap_or_else(|| Mistake::unknown(at, "list", name, self.by_name.keys().map(String::as_str), help))
        };
        let Some(List::Written(items)) = self.by_name.get(name) else { return Err(unknown()) };
        cursor.advance(name.len());
        self.used_items.set(self.used_items.get() + items.len());
        if self.used_items.get() > Self::MAX_USED_ITEMS {
            let cause = format!("the rules use over {} items of lists", Self::MAX_USED_ITEMS);
            return Err(Mistake::new(at, cause, "join the rules that name one list"));
        }
        let misfit =
            |item| Mistake::new(at, format!("`{item}` in this list does not suit the field"), "mend or remove it");
        items.iter().map(|item| read(item).ok_or_else(|| misfit(item))).collect()
    }
}
