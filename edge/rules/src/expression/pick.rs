//! What follows a map or an array in brackets.

use super::cursor::Cursor;
use super::field::{Entries, Field, Form, Map, map};
use super::literal;
use crate::mistake::Mistake;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Pick {
    Whole,
    Item(usize),
    Each,
}

impl Pick {
    /// None if no bracket comes next.
    pub(super) fn parse(cursor: &mut Cursor<'_>) -> Result<Option<Self>, Mistake> {
        if !cursor.eat("[") {
            return Ok(None);
        }
        let help = "write [0] for the first item, or [*] for each";
        let pick = if cursor.eat("*") {
            Self::Each
        } else {
            let index = cursor.word().parse().map_err(|_| cursor.expected("an index", help))?;
            cursor.advance(cursor.word().len());
            Self::Item(index)
        };
        cursor.expect("]", help)?;
        Ok(Some(pick))
    }

    /// Reads all brackets after a field's name. Those that make a plain array of it go into the field.
    pub(super) fn parse_after(field: &mut Field, name: &str, cursor: &mut Cursor<'_>) -> Result<Self, Mistake> {
        match field {
            Field::Header(header) => *header = String::from_utf8_lossy(&key(name, cursor)?).to_ascii_lowercase(),
            Field::Map(Map::Arguments(Form::Normal), Entries::Of(it)) => {
                *it = map::normal(&key(name, cursor)?).to_vec()
            }
            Field::Map(_, Entries::Of(it)) => *it = key(name, cursor)?,
            Field::Parts(parts) => match Self::parse(cursor)? {
                Some(Self::Item(part)) => parts.part = Some(part),
                Some(_) => {
                    let help = "each part has an array: write [*][0] for the first item of each, or [*][*] for all";
                    let inner = Self::parse(cursor)?.ok_or_else(|| cursor.expected("`[`", help))?;
                    if let Self::Item(item) = inner {
                        parts.item = Some(item);
                    }
                    return Ok(Self::Each);
                }
                None => {}
            },
            _ => {}
        }
        Ok(if field.is_array() { Self::parse(cursor)?.unwrap_or(Self::Whole) } else { Self::Whole })
    }
}

fn key(map: &str, cursor: &mut Cursor<'_>) -> Result<Vec<u8>, Mistake> {
    let help = format!("give a name, as in {map}[\"name\"][0]");
    cursor.expect("[", &help)?;
    let key = literal::text(cursor)?.bytes;
    cursor.expect("]", &help)?;
    Ok(key)
}
