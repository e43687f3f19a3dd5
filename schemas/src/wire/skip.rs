use serde::{Deserialize, Deserializer, Serialize, Serializer};

macro_rules! reasons {
    ($($variant:ident $name:literal $meaning:literal,)*) => {
        /// Why a record did not count.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Reason {
            $(#[doc = $meaning] $variant,)*
        }

        impl Reason {
            pub const ALL: &[Self] = &[$(Self::$variant,)*];

            /// Its name in replies and metrics.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            pub fn meaning(self) -> &'static str {
                match self { $(Self::$variant => $meaning,)* }
            }
        }
    };
}

reasons! {
    Malformed "malformed" "the record could not be read",
    TooLong "too_long" "the record is past the size limit",
    NoJa4 "no_ja4" "the record has no JA4, and is not a request",
    EmptyJa4 "empty_ja4" "the JA4 is empty, and the record is not a request",
    OtherRecord "other_record" "the record is of another kind than a request",
    BadJa4 "bad_ja4" "the JA4 is malformed",
    BadTime "bad_ts" "the time is malformed",
    AmbiguousTime "ambiguous_ts" "the time is ambiguous",
    BadIp "bad_ip" "the address is malformed",
    BadWeight "bad_weight" "the weight is not a whole number within its limit",
    BadField "bad_field" "a field holds the wrong kind of value",
    InTheFuture "in_the_future" "the time is over 5 minutes ahead of the clock",
    TooOld "too_old" "the time is before the window",
    BadMessage "bad_message" "a Kafka message could not be read",
}

impl Reason {
    /// Whether the record was well formed, so that its sender has nothing to mend in how it writes them.
    pub fn is_understood(self) -> bool {
        matches!(self, Self::EmptyJa4 | Self::OtherRecord | Self::InTheFuture | Self::TooOld)
    }
}

/// With a batch, the JSON of the [`SkipCounts`] that its sender left out.
pub const SKIPPED_HEADER: &str = "whorl-skipped";

/// Skipped records by reason. Serializes as a map from name to count.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct SkipCounts([u64; Reason::ALL.len()]);

impl SkipCounts {
    pub fn add(&mut self, reason: Reason, count: u64) {
        self.0[reason as usize] = self.get(reason).saturating_add(count);
    }

    pub fn merge(&mut self, other: &Self) {
        other.iter().for_each(|(reason, count)| self.add(reason, count));
    }

    pub fn get(&self, reason: Reason) -> u64 {
        self.0[reason as usize]
    }

    pub fn total(&self) -> u64 {
        self.0.iter().fold(0, |total, count| total.saturating_add(*count))
    }

    /// The reasons that occurred.
    pub fn iter(&self) -> impl Iterator<Item = (Reason, u64)> {
        Reason::ALL.iter().copied().zip(self.0).filter(|(_, count)| *count > 0)
    }
}

impl Serialize for SkipCounts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|(reason, count)| (reason.name(), count)).collect::<Vec<_>>())
    }
}

impl<'de> Deserialize<'de> for SkipCounts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut counts = Self::default();
        for (name, count) in std::collections::BTreeMap::<String, u64>::deserialize(deserializer)? {
            // A reason that only a newer build knows still counts.
            let known = Reason::ALL.iter().find(|reason| reason.name() == name);
            counts.add(known.copied().unwrap_or(Reason::Malformed), count);
        }
        Ok(counts)
    }
}
