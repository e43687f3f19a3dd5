//! A wait in words. It is rounded up, so that nobody comes back too early.

use super::Language;

/// In the order of [`Language::waits`].
const UNIT_SECONDS: [u64; 4] = [1, 60, 3600, 86_400];

impl Language {
    /// Such as "in an hour".
    pub(crate) fn wait(&self, seconds: u32) -> String {
        let seconds = u64::from(seconds.max(1));
        // An hour and a second is better told as 61 minutes than as 2 hours.
        let suits = |unit: &u64| seconds > 2 * unit || 10 * seconds.next_multiple_of(*unit) <= 11 * seconds;
        let unit = UNIT_SECONDS.iter().rposition(suits).unwrap_or(0);
        let count = seconds.div_ceil(UNIT_SECONDS[unit]);
        self.waits[unit][(self.plural)(count)].replace("{}", itoa::Buffer::new().format(count))
    }
}

#[cfg(test)]
mod tests {
    use super::super::language::LANGUAGES;

    fn wait(tag: &str, seconds: u32) -> String {
        LANGUAGES.iter().find(|language| language.tag == tag).unwrap().wait(seconds)
    }

    #[test]
    fn a_wait_has_the_plural_of_its_language() {
        for (tag, seconds, words) in [
            ("en", 0, "in a second"),
            ("en", 45, "in 45 seconds"),
            ("en", 59, "in a minute"),
            ("en", 3599, "in an hour"),
            ("en", 3601, "in 61 minutes"),
            ("en", 9000, "in 3 hours"),
            ("en", 86_400, "in a day"),
            ("de", 3 * 86_400, "in 3 Tagen"),
            ("ja", 3600, "1時間後"),
            ("ru", 60, "через минуту"),
            ("ru", 21 * 60, "через 21 минуту"),
            ("ru", 22 * 60, "через 22 минуты"),
            ("ru", 12 * 60, "через 12 минут"),
            ("ru", 11 * 3600, "через 11 часов"),
            ("ar", 3600, "بعد ساعة"),
            ("ar", 7200, "بعد ساعتين"),
            ("ar", 3 * 86_400, "بعد 3 أيام"),
            ("ar", 11 * 86_400, "بعد 11 يومًا"),
            ("ar", 100 * 86_400, "بعد 100 يوم"),
        ] {
            assert_eq!(wait(tag, seconds), words);
        }
    }

    #[test]
    fn a_wait_is_never_understated_and_every_language_has_words_for_it() {
        for seconds in (1..8000).chain((8000..20_000_000).step_by(7919)).chain([u32::MAX]) {
            let words = wait("en", seconds);
            let [_, count, unit] = words.split(' ').collect::<Vec<_>>()[..] else { panic!("{words}") };
            let unit = ["second", "minute", "hour", "day"].iter().position(|name| unit.starts_with(name)).unwrap();
            let told = count.parse().unwrap_or(1) * super::UNIT_SECONDS[unit];
            assert!((u64::from(seconds)..=u64::from(seconds) * 3 / 2).contains(&told), "{seconds}: {words}");
            assert!(LANGUAGES.iter().all(|language| !language.wait(seconds).contains('{')));
        }
    }
}
