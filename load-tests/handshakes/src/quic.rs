//! A client's Initial packets.

use aws_lc_rs::aead::quic::{AES_128, HeaderProtectionKey};
use aws_lc_rs::aead::{AES_128_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use aws_lc_rs::hmac;

use crate::vector;

pub const V1: u32 = 1;
pub const V2: u32 = 0x6b33_43cf;
pub const DRAFT_29: u32 = 0xff00_001d;

pub fn varint(number: usize) -> Vec<u8> {
    (number as u32 | 0x8000_0000).to_be_bytes().into()
}

pub fn crypto_frame(offset: usize, bytes: &[u8]) -> Vec<u8> {
    [&[6], &varint(offset)[..], &varint(bytes.len()), bytes].concat()
}

/// The keys come from `ids[0]`, and the header names `ids[1]`.
pub fn initial(version: u32, ids: [&[u8]; 2], number: u16, frames: &[u8]) -> Vec<u8> {
    let (salt, prefix, first) = match version {
        V2 => ("0dede3def700a6db819381be6e269dcbf9bd2ed9", "quicv2", 0xd1),
        DRAFT_29 => ("afbfec289993d24c9e9786f19c6111e04390a899", "quic", 0xc1),
        _ => ("38762cf7f55934b34d179ae6a4c80cadccbb7f0a", "quic", 0xc1),
    };
    let salt: Vec<_> = (0..40).step_by(2).map(|at| u8::from_str_radix(&salt[at..at + 2], 16).unwrap()).collect();
    let mac = |key: &[u8], text: &[u8]| hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), text).as_ref().to_vec();
    let expand = |secret: &[u8], label: &str, length: u8| {
        let info = [&[0, length], &vector(1, format!("tls13 {label}").as_bytes())[..], &[0, 1]].concat();
        mac(secret, &info)[..length.into()].to_vec()
    };
    let client = expand(&mac(&salt, ids[0]), "client in", 32);
    let [key, mut nonce, protection] = [("key", 16), ("iv", 12), ("hp", 16)]
        .map(|(label, length)| expand(&client, &format!("{prefix} {label}"), length));

    let mut payload = [frames, &[0; 2]].concat();
    let number = number.to_be_bytes();
    let length = varint(payload.len() + 18);
    let mut header =
        [&[first], &version.to_be_bytes()[..], &vector(1, ids[1]), &[0, 1, 0xee], &length, &number].concat();
    nonce[10..].iter_mut().zip(number).for_each(|(byte, number)| *byte ^= number);
    let key = LessSafeKey::new(UnboundKey::new(&AES_128_GCM, &key).unwrap());
    let nonce = Nonce::try_assume_unique_for_key(&nonce);
    key.seal_in_place_append_tag(nonce.unwrap(), Aad::from(&header), &mut payload).unwrap();
    let mask = HeaderProtectionKey::new(&AES_128, &protection).unwrap().new_mask(&payload[2..18]).unwrap();
    header[0] ^= mask[0] & 0x0f;
    header.iter_mut().rev().zip([mask[2], mask[1]]).for_each(|(byte, mask)| *byte ^= mask);
    [header, payload].concat()
}
