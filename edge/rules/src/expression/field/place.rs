//! Where the client's address is, beyond its AS number and country.

use whorl_schemas::{Request, Sources};

use super::Type;
use crate::expression::value::Owned;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum PlaceField {
    Continent,
    InEuropeanUnion,
    City,
    Region,
    RegionCode,
    /// From 0 for the largest.
    Subdivision(usize),
    PostalCode,
    MetroCode,
    TimeZone,
    Latitude,
    Longitude,
    NetworkName,
    Hosting,
}

pub(super) const FIELDS: &[(&str, PlaceField)] = &[
    ("ip.src.continent", PlaceField::Continent),
    ("ip.geoip.continent", PlaceField::Continent),
    ("ip.src.is_in_european_union", PlaceField::InEuropeanUnion),
    ("ip.geoip.is_in_european_union", PlaceField::InEuropeanUnion),
    ("ip.src.city", PlaceField::City),
    ("ip.src.region", PlaceField::Region),
    ("ip.src.region_code", PlaceField::RegionCode),
    ("ip.src.subdivision_1_iso_code", PlaceField::Subdivision(0)),
    ("ip.geoip.subdivision_1_iso_code", PlaceField::Subdivision(0)),
    ("ip.src.subdivision_2_iso_code", PlaceField::Subdivision(1)),
    ("ip.geoip.subdivision_2_iso_code", PlaceField::Subdivision(1)),
    ("ip.src.postal_code", PlaceField::PostalCode),
    ("ip.src.metro_code", PlaceField::MetroCode),
    ("ip.src.timezone.name", PlaceField::TimeZone),
    ("ip.src.lat", PlaceField::Latitude),
    ("ip.src.lon", PlaceField::Longitude),
    ("whorl.network.name", PlaceField::NetworkName),
    ("whorl.network.hosting", PlaceField::Hosting),
];

/// Each with its countries. Cloudflare's logs have `T1` for Tor, as a country and as a continent.
pub(in crate::expression) const CONTINENTS: [(&str, &str); 8] = [
    (
        "AF",
        "AO BF BI BJ BW CD CF CG CI CM CV DJ DZ EG EH ER ET GA GH GM GN GQ GW KE KM LR LS LY MA MG ML MR MU MW MZ NA \
         NE NG RE RW SC SD SH SL SN SO SS ST SZ TD TG TN TZ UG YT ZA ZM ZW",
    ),
    ("AN", "AQ BV GS HM TF"),
    (
        "AS",
        "AE AF AM AZ BD BH BN BT CC CN CX GE HK ID IL IN IO IQ IR JO JP KG KH KP KR KW KZ LA LB LK MM MN MO MV MY NP \
         OM PH PK PS QA SA SG SY TH TJ TL TM TR TW UZ VN YE",
    ),
    (
        "EU",
        "AD AL AT AX BA BE BG BY CH CY CZ DE DK EE ES FI FO FR GB GG GI GR HR HU IE IM IS IT JE LI LT LU LV MC MD ME \
         MK MT NL NO PL PT RO RS RU SE SI SJ SK SM UA VA XK",
    ),
    (
        "NA",
        "AG AI AW BB BL BM BQ BS BZ CA CR CU CW DM DO GD GL GP GT HN HT JM KN KY LC MF MQ MS MX NI PA PM PR SV SX TC \
         TT US VC VG VI",
    ),
    ("OC", "AS AU CK FJ FM GU KI MH MP NC NF NR NU NZ PF PG PN PW SB TK TO TV UM VU WF WS"),
    ("SA", "AR BO BR CL CO EC FK GF GY PE PY SR UY VE"),
    ("T1", "T1"),
];

/// The 27 members, and then those parts of them that have a code of their own.
const EUROPEAN_UNION: &str =
    "AT BE BG CY CZ DE DK EE ES FI FR GR HR HU IE IT LT LU LV MT NL PL PT RO SE SI SK AX GF GP MF MQ RE YT";

impl PlaceField {
    pub(super) fn kind(self) -> Type {
        if matches!(self, Self::InEuropeanUnion | Self::Hosting) { Type::Flag } else { Type::Text }
    }

    pub(super) fn source(self) -> Sources {
        match self {
            Self::Continent | Self::InEuropeanUnion => Sources::COUNTRIES,
            Self::NetworkName | Self::Hosting => Sources::NETWORKS,
            Self::City => Sources::CITIES,
            Self::Region => Sources::REGIONS,
            Self::RegionCode | Self::Subdivision(_) => Sources::REGION_CODES,
            Self::PostalCode => Sources::POSTAL_CODES,
            Self::MetroCode => Sources::METRO_CODES,
            Self::TimeZone => Sources::TIME_ZONES,
            Self::Latitude | Self::Longitude => Sources::COORDINATES,
        }
    }

    pub(in crate::expression) fn read(self, request: &Request<'_>) -> Option<Owned> {
        let place = request.place;
        let degrees = |degrees: f64| Owned::shown(format_args!("{degrees:.5}"));
        Some(match self {
            Self::Continent => {
                let country = request.country?;
                Owned::text(CONTINENTS.iter().find(|(_, countries)| is_among(country, countries))?.0)
            }
            Self::InEuropeanUnion => Owned::flag(is_among(request.country?, EUROPEAN_UNION)),
            Self::City => Owned::text(place?.city?),
            Self::Region => Owned::text(place?.region?),
            Self::RegionCode => Owned::text(place?.subdivisions[0]?),
            Self::Subdivision(level) => match request.country.zip(place?.subdivisions[level]) {
                Some((country, part)) => Owned::shown(format_args!("{country}-{part}")),
                None => Owned::text(""),
            },
            Self::PostalCode => Owned::text(place?.postal_code?),
            Self::MetroCode => Owned::shown(place?.metro_code?),
            Self::TimeZone => Owned::text(place?.time_zone?),
            Self::Latitude => degrees(place?.latitude?),
            Self::Longitude => degrees(place?.longitude?),
            Self::NetworkName => Owned::text(place?.network_name?),
            Self::Hosting => Owned::flag(place?.is_hosting?),
        })
    }
}

fn is_among(country: &str, countries: &str) -> bool {
    countries.as_bytes().chunks(3).any(|code| code[..2].eq_ignore_ascii_case(country.as_bytes()))
}
