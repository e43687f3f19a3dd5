//! Where clients connect from. No address or AS number here belongs to anyone.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use fastrand::Rng;

use crate::parts::random::Draw;

#[derive(Clone, Copy, Debug)]
pub struct Origin {
    pub ip: IpAddr,
    pub asn: u32,
    pub country: &'static str,
}

const FIRST_PRIVATE_ASN: u32 = 64_512;

/// The country of each consumer network, largest network first.
const PROVIDERS: [&str; 16] =
    ["US", "DE", "GB", "US", "FR", "NL", "CA", "US", "ES", "IT", "PL", "BR", "IN", "JP", "AU", "SE"];

impl Origin {
    /// A home or a phone, mostly near the shop's customers.
    pub fn customer(rng: &mut Rng) -> Self {
        let provider = rng.skewed(PROVIDERS.len() as u32);
        Self::subscriber(provider, rng)
    }

    /// A home or a phone anywhere in the world.
    pub fn anywhere(rng: &mut Rng) -> Self {
        let provider = rng.u32(..PROVIDERS.len() as u32);
        Self::subscriber(provider, rng)
    }

    /// Each provider has a /19 of 198.18.0.0/15 and a /40 of 2001:db8::/32.
    fn subscriber(provider: u32, rng: &mut Rng) -> Self {
        let ip = if rng.percent(60) {
            let block = Ipv4Addr::new(198, 18, 0, 0).to_bits() + (provider << 13);
            Ipv4Addr::from_bits(block + (rng.u32(..32) << 8) + rng.u32(1..255)).into()
        } else {
            let block = (0x2001_0db8 << 32) + (u64::from(provider + 1) << 24);
            Ipv6Addr::from_bits((u128::from(block + rng.u64(..1 << 24)) << 64) + u128::from(rng.u16(1..))).into()
        };
        Self { ip, asn: FIRST_PRIVATE_ASN + provider, country: PROVIDERS[provider as usize] }
    }
}

/// A run of addresses in a data centre.
#[derive(Clone, Copy, Debug)]
pub struct Servers {
    pub first: [u8; 4],
    pub count: u32,
    pub asn: u32,
    pub country: &'static str,
}

impl Servers {
    pub fn draw(&self, rng: &mut Rng) -> Origin {
        let ip = Ipv4Addr::from_bits(u32::from_be_bytes(self.first) + rng.u32(..self.count));
        Origin { ip: ip.into(), asn: self.asn, country: self.country }
    }
}

pub fn is_reserved(ip: &str) -> bool {
    match ip.parse::<IpAddr>().unwrap().to_canonical() {
        IpAddr::V4(ip) => ip.is_documentation() || matches!(ip.octets(), [198, 18 | 19, ..]),
        IpAddr::V6(ip) => matches!(ip.segments(), [0x2001, 0xdb8, ..]),
    }
}
