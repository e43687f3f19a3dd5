//! The protection of Initial packets, whose keys anyone can derive (RFC 9001, section 5; RFC 9369, section 3.3).

use aes::Aes128;
use aes::cipher::{BlockCipherEncrypt, KeyInit};
use aes_gcm::{AeadInOut, Aes128Gcm};
use hkdf::Hkdf;
use sha2::Sha256;

use crate::Error;

#[derive(Clone, Copy, Debug)]
pub(super) struct Version {
    pub(super) number: u32,
    salt: &'static [u8; 20],
    is_second: bool,
}

impl Version {
    pub(super) fn new(number: u32) -> Result<Self, Error> {
        let (salt, is_second) = match number {
            // Drafts 33 and 34 have version 1's salt.
            1 | 0xff00_0021..=0xff00_0022 => {
                (b"\x38\x76\x2c\xf7\xf5\x59\x34\xb3\x4d\x17\x9a\xe6\xa4\xc8\x0c\xad\xcc\xbb\x7f\x0a", false)
            }
            0xff00_001d..=0xff00_0020 => {
                (b"\xaf\xbf\xec\x28\x99\x93\xd2\x4c\x9e\x97\x86\xf1\x9c\x61\x11\xe0\x43\x90\xa8\x99", false)
            }
            0x6b33_43cf => (b"\x0d\xed\xe3\xde\xf7\x00\xa6\xdb\x81\x93\x81\xbe\x6e\x26\x9d\xcb\xf9\xbd\x2e\xd9", true),
            // The draft of version 2.
            0x709a_50c4 => (b"\xa7\x07\xc2\x03\xa5\x9b\x47\x18\x4a\x1d\x62\xca\x57\x04\x06\xea\x7a\xe3\xe5\xd3", true),
            _ => return Err(Error::QuicVersion(number)),
        };
        Ok(Self { number, salt, is_second })
    }

    /// A long header's type as version 1 numbers it.
    pub(super) fn packet_type(self, first_byte: usize) -> usize {
        ((first_byte >> 4) - usize::from(self.is_second)) & 3
    }

    /// Decrypts a client's packet, whose packet number starts at `number_at`, with the keys of a connection id.
    pub(super) fn open(self, id: &[u8], packet: &[u8], number_at: usize) -> Option<Vec<u8>> {
        let client: [u8; 32] = expand(&Hkdf::new(Some(self.salt), id), "", "client in")?;
        let client = Hkdf::from_prk(&client).ok()?;
        let prefix = if self.is_second { "quicv2 " } else { "quic " };
        let key: [u8; 16] = expand(&client, prefix, "key")?;
        let mut nonce: [u8; 12] = expand(&client, prefix, "iv")?;

        let mut mask = (*packet.get(number_at + 4..)?.first_chunk::<16>()?).into();
        Aes128::new(&expand::<16>(&client, prefix, "hp")?.into()).encrypt_block(&mut mask);
        let first = packet[0] ^ mask[0] & 0x0f;
        let number_length = usize::from(first & 3) + 1;
        let (header, payload) = packet.split_at(number_at + number_length);
        let mut header = header.to_vec();
        let mut payload = payload.to_vec();
        header[0] = first;
        // So early in a connection, the shortened packet number is the whole one.
        for index in 0..number_length {
            header[number_at + index] ^= mask[1 + index];
            nonce[12 - number_length + index] ^= header[number_at + index];
        }
        Aes128Gcm::new(&key.into()).decrypt_in_place(&nonce.into(), &header, &mut payload).ok()?;
        Some(payload)
    }
}

/// HKDF-Expand-Label (RFC 8446, section 7.1), with no context.
fn expand<const LENGTH: usize>(secret: &Hkdf<Sha256>, prefix: &str, label: &str) -> Option<[u8; LENGTH]> {
    let lengths = [0, LENGTH as u8, (6 + prefix.len() + label.len()) as u8];
    let mut output = [0; LENGTH];
    secret.expand_multi_info(&[&lengths, b"tls13 ", prefix.as_bytes(), label.as_bytes(), &[0]], &mut output).ok()?;
    Some(output)
}
