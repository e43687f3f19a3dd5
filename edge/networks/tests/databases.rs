use std::net::IpAddr;

use serde_json::{Value, json};
use whorl_networks::{Database, Locator, Slot};
use whorl_schemas::{Place, Sources};
use whorl_testbed::mmdb;

const INSIDE: IpAddr = IpAddr::V4(std::net::Ipv4Addr::new(192, 0, 2, 1));

fn locator(records: &[Value]) -> Locator {
    let locator = Locator::default();
    for (index, record) in records.iter().enumerate() {
        let database = Database::new(mmdb(&[("192.0.2.0/24", record.clone())]).into()).unwrap();
        locator.set(Slot::Own(index), Some(database));
    }
    locator
}

#[test]
fn an_as_number_is_read_in_any_type() {
    let typed = ["uint16", "uint32", "int32", "uint64", "uint128"].map(|kind| json!({ kind: 64500 }));
    for number in typed.into_iter().chain([json!("AS64500"), json!("64500"), json!(64500.0)]) {
        for key in ["autonomous_system_number", "asn"] {
            assert_eq!(locator(&[json!({ key: number })]).databases().locate(INSIDE).asn, Some(64500), "{number}");
        }
    }
}

#[test]
fn each_makers_layout_gives_the_same_place() {
    let nested = json!({
        "city": {"geoname_id": 1, "names": {"de": "Köln", "en": "Cologne"}},
        "continent": {"code": "EU"},
        "country": {"iso_code": "DE", "names": {"en": "Germany"}},
        "registered_country": {"iso_code": "US"},
        "location": {"latitude": 50.9375, "longitude": 6.9603, "time_zone": "Europe/Berlin"},
        "postal": {"code": "50667"},
        "subdivisions": [{"iso_code": "NW", "names": {"en": "North Rhine-Westphalia"}}],
    });
    let flat = json!({
        "city": "Cologne", "country": "Germany", "country_code": "de", "lat": "50.9375", "lng": "6.9603",
        "timezone": "Europe/Berlin", "postcode": "50667", "state1": "North Rhine-Westphalia", "region_code": "NW",
    });
    let expected = Place {
        city: Some("Cologne"),
        region: Some("North Rhine-Westphalia"),
        subdivisions: [Some("NW"), None],
        postal_code: Some("50667"),
        time_zone: Some("Europe/Berlin"),
        latitude: Some(50.9375),
        longitude: Some(6.9603),
        ..Place::default()
    };
    for record in [nested, flat] {
        let databases = locator(&[record]).databases();
        let location = databases.locate(INSIDE);
        assert_eq!((location.country, location.place), (Some("DE"), expected));
        assert_eq!(databases.lacking(Some(INSIDE)), Sources::NETWORKS | Sources::METRO_CODES);
        assert_eq!(databases.lacking("2001:db8::1".parse().ok()), Sources::DATABASES);
        assert_eq!(databases.locate("198.51.100.1".parse().unwrap()), Default::default());
        assert_eq!(allocation_counter::measure(|| _ = databases.locate(INSIDE)).count_total, 0);
    }
}

#[test]
fn a_name_is_never_given_to_another_databases_network() {
    let named = |asn| json!({"asn": asn, "as_name": "Example Hosting", "country": "NL"});
    for (asn, name) in [(64500, Some("Example Hosting")), (64501, None)] {
        let databases = locator(&[json!({"asn": 64500}), named(asn)]).databases();
        let location = databases.locate(INSIDE);
        assert_eq!((location.asn, location.country, location.place.network_name), (Some(64500), Some("NL"), name));
    }
}

#[test]
fn hosting_comes_from_the_database_and_else_from_the_number_or_the_name() {
    for (record, is_hosting) in [
        (json!({"asn": 24940}), Some(true)),
        (json!({"asn": 24940, "type": "isp"}), Some(false)),
        (json!({"asn": 64500, "traits": {"is_hosting_provider": true}}), Some(true)),
        (json!({"asn": 64500, "as_name": "Example-VPS Ltd"}), Some(true)),
        (json!({"asn": 13335, "as_name": "Cloudflare, Inc."}), Some(false)),
        (json!({"country": "NL"}), None),
    ] {
        let locator = locator(std::slice::from_ref(&record));
        assert_eq!(locator.databases().locate(INSIDE).place.is_hosting, is_hosting, "{record}");
    }
}

#[test]
fn a_file_that_is_empty_cut_off_or_damaged_is_refused() {
    let whole = mmdb(&[("192.0.2.0/24", json!({"country": "NL"}))]);
    let mut damaged = whole.clone();
    let record = damaged.windows(7).position(|bytes| bytes == b"country").unwrap();
    damaged[record - 2..record].fill(0xff);
    for (file, cause) in [
        (Vec::new(), "empty"),
        (whole[..whole.len() / 2].to_vec(), "cut off"),
        (damaged, "damaged"),
        (mmdb(&[]), "holds no"),
        (mmdb(&[("192.0.2.0/24", json!({"domain": "example.com"}))]), "holds no"),
    ] {
        let error = Database::new(file.into()).unwrap_err();
        assert!(error.contains(cause), "{error}");
    }
}
