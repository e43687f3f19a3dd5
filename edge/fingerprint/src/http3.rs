//! How a client opens an HTTP/3 connection (RFC 9114).

use crate::Error;
use crate::cursor::Cursor;

/// From the payload of a SETTINGS frame: each setting as `id:value`, in the order sent, joined by `;`. Reserved ones
/// are left out.
pub fn http3_signature(settings: &[u8]) -> Result<String, Error> {
    let mut rest = Cursor(settings);
    let mut items = Vec::new();
    while !rest.is_empty() {
        let (id, value) = rest.varint().zip(rest.varint()).ok_or(Error::Malformed("HTTP/3 setting"))?;
        let is_reserved = id >= 0x21 && (id - 0x21) % 0x1f == 0;
        items.extend((!is_reserved).then(|| format!("{id}:{value}")));
    }
    Ok(items.join(";"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reserved_settings_are_left_out_and_half_a_setting_is_refused() {
        let settings = [1, 0x80, 1, 0, 0, 0x40, 0x40, 9, 7, 20, 0x21, 0];
        assert_eq!(http3_signature(&settings).unwrap(), "1:65536;7:20");
        assert!(http3_signature(&settings[..3]).is_err());
    }
}
