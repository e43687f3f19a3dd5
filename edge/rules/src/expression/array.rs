//! Reads the items of arrays.

use super::field::{Field, languages};
use super::operand::Operand;
use super::pick::Pick;
use super::reader::Reader;
use super::value::{Bytes, Owned, Value};

impl<'a> Reader<'a> {
    /// Hands over each item, after `lower`, `upper` or `len`. None if the array is absent.
    pub(super) fn each(&mut self, operand: &Operand, mut visit: impl FnMut(Value<'_>)) -> Option<()> {
        if operand.field.is_stored_array() {
            for item in self.stored_items(&operand.field)? {
                visit(self.transform(operand, item));
            }
            return Some(());
        }
        let mut scratch = Bytes::new();
        self.each_made(&operand.field, &mut |item| visit(operand.finish(item, &mut scratch)))
    }

    /// The items of an array that the facts hold as it is.
    pub(super) fn stored_items<'f>(&self, field: &'f Field) -> Option<impl Iterator<Item = Value<'a>> + use<'a, 'f>> {
        let (ids, headers) = match field {
            Field::DetectionIds => (self.facts.detection_ids, &[][..]),
            _ => (&[][..], self.facts.request.headers?),
        };
        let texts = headers.iter().filter_map(move |(name, value)| match field {
            Field::Header(wanted) => name.eq_ignore_ascii_case(wanted).then_some(value),
            Field::HeaderNames => Some(name),
            _ => Some(value),
        });
        Some(ids.iter().map(|id| Value::Number((*id).into())).chain(texts.map(|text| Value::Text(text.as_bytes()))))
    }

    /// One item of any other array, or for `len` the number of them.
    pub(super) fn pick_made(&mut self, operand: &Operand) -> Option<Owned> {
        let mut count = 0;
        let mut picked = None;
        self.each_made(&operand.field, &mut |item| {
            if operand.pick == Pick::Item(count) {
                picked = Some(item.into());
            }
            count += 1;
        })?;
        if operand.pick == Pick::Whole { Some(Owned::number(count as f64)) } else { picked }
    }

    fn each_made(&mut self, field: &Field, visit: &mut dyn FnMut(Value<'_>)) -> Option<()> {
        let request = &self.facts.request;
        let mut visit_text = |text: &[u8]| visit(Value::Text(text));
        match field {
            Field::Map(map, entries) => map.each(entries, request, &mut visit_text),
            Field::Parts(parts) => parts.each(request, &mut visit_text),
            Field::Languages => languages::each(request, &mut visit_text),
            Field::Call(call) => call.each(self, visit),
            _ => None,
        }
    }
}
