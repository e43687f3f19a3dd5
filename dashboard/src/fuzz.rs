//! Checks of this crate's private parsers, for `load-tests/fuzz`. Each panics if the parser is at fault.

use std::hint::black_box;

use whorl_rules::Rules;
use whorl_schemas::Event;

use crate::edit::Edit;
use crate::scope::Scope;
use crate::term::SearchTerm;

/// What an operator types stays out of the query's text.
pub fn search_term(text: &str, event: &Event<'_>) {
    for is_anonymized in [false, true] {
        if let Ok(term) = SearchTerm::parse(text, is_anonymized) {
            assert!(!term.sql().0.contains("fuzz"));
            black_box((term.fits(event), term.described()));
        }
    }
    assert!(Scope::parse(text).is_none_or(|scope| scope.to_string() == text));
    assert!(Scope::all_of(text).all(|scope| scope.has(text)));
}

/// No button makes sound rules unreadable.
pub fn edits(text: &str) {
    let rules = Rules::parse(text.as_bytes()).ok();
    let name = || rules.as_ref().and_then(|rules| rules.names().next()).unwrap_or("a").to_owned();
    for edit in [
        Edit::Add("[[rule]]\nname = 'a'\nwhen = 'true'\naction = 'block'\n".into()),
        Edit::LetIn(std::net::IpAddr::from([192, 0, 2, 1]).into()),
        Edit::Remove(name()),
        Edit::LogOnly(name(), false),
        Edit::ExpireIn(name(), Some(60)),
    ] {
        if let (Ok(edited), Some(_)) = (edit.apply(text), &rules) {
            Rules::parse(edited.as_bytes()).unwrap_or_else(|mistakes| panic!("{mistakes}\nin {edited:?}"));
        }
    }
}
