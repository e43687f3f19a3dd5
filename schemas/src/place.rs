//! What a database of addresses says about a client, and which kinds of knowledge an edge lacks.

use std::ops::{BitOr, BitOrAssign};

/// Where an address is, beyond its AS number and country. `None` means unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Place<'a> {
    /// The name of its autonomous system.
    pub network_name: Option<&'a str>,
    /// Whether that system is a hosting provider's.
    pub is_hosting: Option<bool>,
    /// In English.
    pub city: Option<&'a str>,
    /// The largest part of its country that it is in, in English.
    pub region: Option<&'a str>,
    /// The codes of that part and of the next smaller one, without the country's: `ENG` and `SWK`.
    pub subdivisions: [Option<&'a str>; 2],
    pub postal_code: Option<&'a str>,
    pub metro_code: Option<u32>,
    /// Such as `Europe/London`.
    pub time_zone: Option<&'a str>,
    pub latitude: Option<f64>,
    pub longitude: Option<f64>,
}

/// A set of the things that an edge knows only if it has been given a source for them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Sources(u16);

impl Sources {
    pub const NONE: Self = Self(0);
    /// AS numbers, and with them the networks' names and whether they are hosting providers'.
    pub const NETWORKS: Self = Self(1);
    /// Countries, and with them continents.
    pub const COUNTRIES: Self = Self(2);
    /// Cities' names.
    pub const CITIES: Self = Self(4);
    /// The JA4, which a trusted proxy may supply.
    pub const JA4: Self = Self(8);
    /// All else about the TLS handshake, which only the edge that takes part in it knows.
    pub const HANDSHAKES: Self = Self(16);
    /// The addresses and ports of the client's connection, which a sidecar does not see.
    pub const SOCKETS: Self = Self(32);
    /// Bodies, which a sidecar is not sent.
    pub const BODIES: Self = Self(64);
    /// The client's HTTP version, which a proxy in front hides.
    pub const PROTOCOLS: Self = Self(1 << 7);
    /// Regions' names. Databases of cities differ in which of this and the following they have.
    pub const REGIONS: Self = Self(1 << 8);
    /// Regions' ISO codes.
    pub const REGION_CODES: Self = Self(1 << 9);
    /// Postal codes.
    pub const POSTAL_CODES: Self = Self(1 << 10);
    /// Metro codes.
    pub const METRO_CODES: Self = Self(1 << 11);
    /// Time zones.
    pub const TIME_ZONES: Self = Self(1 << 12);
    /// Latitudes and longitudes.
    pub const COORDINATES: Self = Self(1 << 13);
    /// All that a database of cities can tell beyond the country.
    pub const PLACES: Self = Self::CITIES
        .and(Self::REGIONS)
        .and(Self::REGION_CODES)
        .and(Self::POSTAL_CODES)
        .and(Self::METRO_CODES)
        .and(Self::TIME_ZONES)
        .and(Self::COORDINATES);
    /// All that comes from a database of addresses.
    pub const DATABASES: Self = Self::NETWORKS.and(Self::COUNTRIES).and(Self::PLACES);

    /// `|`, for constants.
    pub const fn and(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    #[inline]
    pub fn overlaps(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl BitOr for Sources {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        self.and(other)
    }
}

impl BitOrAssign for Sources {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}
