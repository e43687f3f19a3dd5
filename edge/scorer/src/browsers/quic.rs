//! How browsers open QUIC and HTTP/3.
//!
//! Nearly every client offers the same three ciphers over QUIC, so its JA4 says little. The limits that it sets say
//! more. A browser may change one of them in an experiment, so only a client that has none of them is another program.
//! They are not in the file of browsers, since an older edge refuses a file with keys that it does not know.

use std::ops::RangeInclusive;

use super::Claim;

struct Traits {
    engine: &'static str,
    /// The releases that these are known for.
    versions: RangeInclusive<u32>,
    transport_parameters: &'static [&'static str],
    settings: &'static [&'static str],
}

const TRAITS: [Traits; 2] = [
    Traits {
        engine: "chromium",
        versions: 115..=156,
        transport_parameters: &["4:15728640", "5:6291456", "9:103"],
        settings: &["1:65536", "6:262144"],
    },
    Traits {
        engine: "gecko",
        versions: 116..=153,
        transport_parameters: &["4:25165824", "5:12582912", "11:20"],
        settings: &["1:65536", "7:20"],
    },
];

/// Transport parameters that libraries send together unless they are told otherwise. No release of a browser is excused.
const LIBRARIES: [&[&str]; 5] = [
    // quic-go
    &["4:786432", "5:524288", "11:26"],
    // aioquic
    &["4:1048576", "8:128", "9:128"],
    // curl, on ngtcp2
    &["5:32768", "8:262144", "9:262144"],
    // ngtcp2's own client
    &["4:15728640", "9:100", "14:7"],
    // quinn
    &["4:4611686018427387903", "5:1250000"],
];

impl Claim<'_> {
    /// Whether a QUIC signature is another program's.
    pub(crate) fn is_contradicted_by_quic(self, signature: &str) -> bool {
        let is_librarys = |values: &&[&str]| values.iter().all(|value| items(signature).any(|item| item == *value));
        let is_browsers = self.traits().map(|traits| !lacks_all(signature, traits.transport_parameters));
        is_browsers == Some(false) || LIBRARIES.iter().any(is_librarys)
    }

    /// Whether an HTTP/3 signature is another program's.
    pub(crate) fn is_contradicted_by_http3(self, signature: &str) -> bool {
        self.traits().is_some_and(|traits| lacks_all(signature, traits.settings))
    }

    fn traits(self) -> Option<&'static Traits> {
        let version = self.version?;
        TRAITS.iter().find(|traits| traits.engine == self.name && traits.versions.contains(&version))
    }
}

fn lacks_all(signature: &str, usual: &[&str]) -> bool {
    !items(signature).any(|item| usual.contains(&item))
}

fn items(signature: &str) -> impl Iterator<Item = &str> {
    signature.split(['|', ';'])
}
