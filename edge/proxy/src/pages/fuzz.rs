//! See [`crate::fuzz`].

use super::template::{Fixed, MAX_PAGE_BYTES, Placeholder, Template};
use super::{Contact, Kind};

/// The first line is also the contact. With no folder, no file is read.
pub fn template(text: &str) {
    let contact = text.lines().next().and_then(|line| Contact::parse(line).ok());
    let fixed = Fixed { folder: None, logo: Some("data:,"), contact: contact.as_ref() };
    for kind in [Kind::Block, Kind::Challenge] {
        match Template::parse(text, kind, &fixed) {
            Ok(template) => {
                let mut challenges = 0;
                let page = template.render(0, |it, _| challenges += usize::from(it == Placeholder::Challenge));
                assert!(page.len() <= MAX_PAGE_BYTES);
                assert!(challenges == 1 || challenges == 0 && kind == Kind::Block);
            }
            Err(mistake) => assert!(mistake.line <= Some(text.split('\n').count())),
        }
    }
}
