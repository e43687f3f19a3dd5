//! One record of an MMDB file. Makers name and nest their fields differently, and store a number in whichever type
//! fits it. So a record is walked once, and each value is taken for what its place says that it means.

use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use whorl_schemas::{Place, Request, Sources};

/// What is known of an address. `None` means unknown.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Location<'a> {
    pub asn: Option<u32>,
    /// Two capital letters.
    pub country: Option<&'static str>,
    pub place: Place<'a>,
}

impl<'a> Location<'a> {
    /// What the request already has stays.
    #[inline]
    pub fn add_to(&'a self, request: &mut Request<'a>) {
        request.asn = request.asn.or(self.asn);
        request.country = request.country.or(self.country);
        request.place = Some(&self.place);
    }

    /// Fills in what is unknown here. What describes a network comes only from a record that names the same one.
    pub(crate) fn or(self, other: Self) -> Self {
        let own = self.place;
        let is_same_network = self.asn.zip(other.asn).is_none_or(|(own, other)| own == other);
        let network = if is_same_network { other.place } else { Place::default() };
        let city = if self.sources().overlaps(Sources::PLACES) { own } else { other.place };
        let place = Place {
            network_name: own.network_name.or(network.network_name),
            is_hosting: own.is_hosting.or(network.is_hosting),
            ..city
        };
        Self { asn: self.asn.or(other.asn), country: self.country.or(other.country), place }
    }

    pub(crate) fn sources(&self) -> Sources {
        let place = &self.place;
        let kinds = [
            (self.asn.is_some(), Sources::NETWORKS),
            (self.country.is_some(), Sources::COUNTRIES),
            (place.city.is_some(), Sources::CITIES),
            (place.region.is_some(), Sources::REGIONS),
            (place.subdivisions[0].is_some(), Sources::REGION_CODES),
            (place.postal_code.is_some(), Sources::POSTAL_CODES),
            (place.metro_code.is_some(), Sources::METRO_CODES),
            (place.time_zone.is_some(), Sources::TIME_ZONES),
            (place.latitude.is_some(), Sources::COORDINATES),
        ];
        kinds.into_iter().filter(|(is_known, _)| *is_known).fold(Sources::NONE, |all, (_, kind)| all | kind)
    }
}

impl<'de> Deserialize<'de> for Location<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut location = Self::default();
        Walk { meaning: Meaning::Record, location: &mut location }.deserialize(deserializer)?;
        Ok(location)
    }
}

#[derive(Clone, Copy)]
enum Meaning {
    /// The record itself, or a group of fields that are named as its own are.
    Record,
    Asn,
    NetworkName,
    Hosting,
    NetworkKind,
    Country,
    City,
    Region,
    Subdivisions,
    Subdivision(usize),
    PostalCode,
    MetroCode,
    TimeZone,
    Latitude,
    Longitude,
}

impl Meaning {
    /// The names are those of MaxMind, DB-IP, IPinfo, IPLocate and ip-location-db.
    fn of_key(self, key: &str) -> Option<Self> {
        Some(match (self, key) {
            (Self::Record, "location" | "traits") => Self::Record,
            (Self::Record, "autonomous_system_number" | "asn") => Self::Asn,
            (Self::Record, "autonomous_system_organization" | "as_name" | "name" | "org") => Self::NetworkName,
            (Self::Record, "is_hosting_provider" | "is_hosting" | "hosting") => Self::Hosting,
            (Self::Record, "user_type" | "as_type" | "type") => Self::NetworkKind,
            (Self::Record, "country" | "country_code") => Self::Country,
            (Self::Record, "city") => Self::City,
            (Self::Record, "region" | "state1") => Self::Region,
            (Self::Record, "region_code") => Self::Subdivision(0),
            (Self::Record, "subdivisions") => Self::Subdivisions,
            (Self::Record, "postal" | "postal_code" | "postcode") => Self::PostalCode,
            (Self::Record, "metro_code") => Self::MetroCode,
            (Self::Record, "time_zone" | "timezone") => Self::TimeZone,
            (Self::Record, "latitude" | "lat") => Self::Latitude,
            (Self::Record, "longitude" | "lng") => Self::Longitude,
            (Self::Subdivision(0), "names") => Self::Region,
            (Self::Country | Self::Subdivision(_), "iso_code")
            | (Self::City | Self::Region, "names" | "en")
            | (Self::PostalCode, "code") => self,
            _ => return None,
        })
    }
}

struct Walk<'w, 'de> {
    meaning: Meaning,
    location: &'w mut Location<'de>,
}

impl<'de> DeserializeSeed<'de> for Walk<'_, 'de> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Walk<'_, 'de> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a record")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut map: M) -> Result<(), M::Error> {
        while let Some(key) = map.next_key::<&str>()? {
            match self.meaning.of_key(key) {
                Some(meaning) => map.next_value_seed(Walk { meaning, location: self.location })?,
                None => map.next_value::<IgnoredAny>().map(drop)?,
            }
        }
        Ok(())
    }

    fn visit_seq<S: SeqAccess<'de>>(self, mut items: S) -> Result<(), S::Error> {
        if matches!(self.meaning, Meaning::Subdivisions) {
            for meaning in [0, 1].map(Meaning::Subdivision) {
                items.next_element_seed(Walk { meaning, location: self.location })?;
            }
        }
        IgnoredAny.visit_seq(items).map(drop)
    }

    fn visit_borrowed_str<E: serde::de::Error>(self, text: &'de str) -> Result<(), E> {
        let place = &mut self.location.place;
        let field = match self.meaning {
            _ if text.is_empty() => return Ok(()),
            Meaning::NetworkName => &mut place.network_name,
            Meaning::City => &mut place.city,
            Meaning::Region => &mut place.region,
            Meaning::Subdivision(index) => &mut place.subdivisions[index],
            Meaning::PostalCode => &mut place.postal_code,
            Meaning::TimeZone => &mut place.time_zone,
            Meaning::Hosting => return self.visit_bool(text == "true"),
            Meaning::NetworkKind => return Walk { meaning: Meaning::Hosting, ..self }.visit_bool(text == "hosting"),
            Meaning::Country => {
                self.location.country = country_code(text).or(self.location.country);
                return Ok(());
            }
            _ => return text.trim_start_matches("AS").parse().map_or(Ok(()), |number| self.visit_f64(number)),
        };
        *field = Some(text);
        Ok(())
    }

    fn visit_f64<E>(self, number: f64) -> Result<(), E> {
        // AS 0 marks what is not routed.
        let whole = Some(number as u32).filter(|whole| f64::from(*whole) == number && *whole > 0);
        match self.meaning {
            Meaning::Asn => self.location.asn = whole,
            Meaning::MetroCode => self.location.place.metro_code = whole,
            Meaning::Latitude => self.location.place.latitude = Some(number),
            Meaning::Longitude => self.location.place.longitude = Some(number),
            _ => {}
        }
        Ok(())
    }

    /// Further digits would be noise.
    fn visit_f32<E: serde::de::Error>(self, number: f32) -> Result<(), E> {
        self.visit_f64((f64::from(number) * 1e4).round() / 1e4)
    }

    fn visit_i64<E: serde::de::Error>(self, number: i64) -> Result<(), E> {
        self.visit_f64(number as f64)
    }

    fn visit_u64<E: serde::de::Error>(self, number: u64) -> Result<(), E> {
        self.visit_f64(number as f64)
    }

    fn visit_u128<E: serde::de::Error>(self, number: u128) -> Result<(), E> {
        self.visit_f64(number as f64)
    }

    fn visit_bool<E>(self, holds: bool) -> Result<(), E> {
        if matches!(self.meaning, Meaning::Hosting) {
            self.location.place.is_hosting = Some(holds);
        }
        Ok(())
    }

    fn visit_bytes<E>(self, _: &[u8]) -> Result<(), E> {
        Ok(())
    }
}

/// From a table, so that an event can keep it after the database has been replaced.
fn country_code(text: &str) -> Option<&'static str> {
    static CODES: [[u8; 2]; 26 * 26] = {
        let mut codes = [[0; 2]; 26 * 26];
        let mut index = 0;
        while index < codes.len() {
            codes[index] = [b'A' + (index / 26) as u8, b'A' + (index % 26) as u8];
            index += 1;
        }
        codes
    };
    let letter = |byte: u8| byte.is_ascii_alphabetic().then(|| usize::from(byte.to_ascii_uppercase() - b'A'));
    let [first, second] = *text.as_bytes() else { return None };
    str::from_utf8(&CODES[26 * letter(first)? + letter(second)?]).ok()
}
