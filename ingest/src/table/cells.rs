//! Splits a row into its cells.

use std::borrow::Cow;

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};

use crate::decode::text_of;

pub(super) fn reader(delimiter: u8) -> Reader {
    ReaderBuilder::new().delimiter(delimiter).terminator(csv_core::Terminator::Any(b'\n')).build()
}

/// The cells of one row, without the spaces around them; `None` if a quote is not closed.
pub(super) fn cells(csv: &mut Reader, row: &str) -> Option<Vec<Cow<'static, str>>> {
    let row = format!("{}\n", row.trim_end_matches(['\r', '\n']));
    let mut rest = row.as_bytes();
    let mut cell = vec![0; row.len()];
    let mut cells = Vec::new();
    csv.reset();
    loop {
        // A quote opens a cell only at its very start, and people type a space after the separator.
        rest = &rest[rest.iter().take_while(|byte| **byte == b' ').count()..];
        let (ReadFieldResult::Field { record_end }, read, written) = csv.read_field(rest, &mut cell) else {
            return None;
        };
        cells.push(text_of(cell[..written].trim_ascii()).into_owned().into());
        if record_end {
            return Some(cells);
        }
        rest = &rest[read..];
    }
}

/// A row of the W3C extended format. IIS and CloudFront leave a client's quotes as they are, so quotes only enclose a
/// cell if the row has too many without them. `spaced` is a reader of cells with spaces between them.
pub(super) fn w3c_cells<'a>(spaced: &mut Reader, row: &'a str, columns: usize) -> Vec<Cow<'a, str>> {
    let plain: Vec<Cow<str>> = match row.contains('\t') {
        true => row.split('\t').map(|cell| unquoted(cell.trim_ascii()).into()).collect(),
        false => row.split_ascii_whitespace().map(|cell| unquoted(cell).into()).collect(),
    };
    let may_be_quoted = plain.len() > columns && row.contains('"') && !row.contains('\t');
    may_be_quoted.then(|| cells(spaced, row)).flatten().unwrap_or(plain)
}

fn unquoted(cell: &str) -> &str {
    cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"')).unwrap_or(cell)
}
