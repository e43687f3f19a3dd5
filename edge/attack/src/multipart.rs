//! Finds the values of a multipart form.

use memchr::memmem;

use crate::field::{Field, Name, Place};

const FILE_NAME: &[u8] = b"\"; filename=\"";

pub(crate) fn boundary(parameter: &str) -> Option<&[u8]> {
    let (name, value) = parameter.split_once('=')?;
    let value = value.trim_matches('"');
    (name.eq_ignore_ascii_case("boundary") && !value.is_empty()).then_some(value.as_bytes())
}

pub(crate) fn parts(body: &[u8], boundary: &[u8], visit: &mut impl FnMut(Field<'_>, &[u8])) {
    // Only at the start of a line, or a sender could cut a payload to pieces by choosing a space as the boundary.
    let is_delimiter = |&at: &usize| matches!(&body[..at], b"--" | [.., b'\n', b'-', b'-']);
    let mut start = 0;
    for end in memmem::find_iter(body, boundary).filter(is_delimiter).chain([body.len()]) {
        let text = &body[start..end];
        part(text.strip_suffix(b"\r\n--").unwrap_or(text), visit);
        start = end + boundary.len();
    }
}

fn part(part: &[u8], visit: &mut impl FnMut(Field<'_>, &[u8])) {
    let Some(blank_line) = memmem::find(part, b"\r\n\r\n") else { return visit(Field::BODY, part) };
    let head = &part[..blank_line];
    let content = &part[blank_line + 4..];
    let mut name = Name::None;
    let mut is_usual = true;
    for (index, line) in head.split(|&byte| byte == b'\n').map(<[u8]>::trim_ascii).enumerate() {
        // A line as browsers write it gives the names of the field and of the file. Any other is rated whole.
        match line.strip_prefix(b"Content-Disposition: form-data; name=\"").and_then(|rest| rest.strip_suffix(b"\"")) {
            Some(names) => {
                let end = memmem::find(names, FILE_NAME).unwrap_or(names.len());
                let file_name = names.get(end + FILE_NAME.len()..).unwrap_or_default();
                is_usual &= index == 1 && !file_name.contains(&b'"');
                name = Name::Literal(&names[..end]);
                visit(Field::input(Place::Form, name), &names[..end]);
                visit(Field::input(Place::Form, if is_usual { name } else { Name::None }), file_name);
            }
            None => {
                is_usual &= if index == 0 { line.is_empty() } else { line.starts_with(b"Content-Type: ") };
                visit(Field::BODY, line);
            }
        }
    }
    // Among the thousands of windows of an image, one would look like an attack by chance.
    let is_binary = || str::from_utf8(content).is_err_and(|error| error.error_len().is_some());
    if memmem::find(head, FILE_NAME).is_none() || !is_binary() {
        // The origin may find another name in an unusual head, so no exemption must hold for it.
        visit(Field::input(Place::Form, if is_usual { name } else { Name::None }), content);
    }
}
