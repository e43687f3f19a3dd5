//! Caddy's console format: a time, a level, a logger and a message, and then the other fields as JSON, with tabs between.

pub(crate) struct ConsoleEntry<'a> {
    pub(crate) time: &'a str,
    /// From the logger on.
    rest: &'a str,
}

impl<'a> ConsoleEntry<'a> {
    pub(crate) fn of(line: &'a str) -> Option<Self> {
        let (start, rest) = line.split_once('\t')?;
        let (level, rest) = rest.split_once('\t')?;
        // A level may be coloured, as in `ESC[34mINFO ESC[0m`.
        let level = level.strip_suffix("\u{1b}[0m").and_then(|level| level.split_once('m')).map_or(level, |it| it.1);
        let is_level =
            ["debug", "info", "warn", "error", "panic", "fatal"].iter().any(|it| level.eq_ignore_ascii_case(it));
        // A container's or syslog's prefix may stand before the time, which has one space at most.
        let mut words = start.rmatch_indices(' ').map(|(space, _)| space + 1).chain([0]);
        let time = words.find(|word| !crate::time::is_time_of_day(&start[*word..])).map(|word| &start[word..])?;
        (is_level && time.starts_with(|letter: char| letter.is_ascii_digit())).then_some(Self { time, rest })
    }

    /// `None` for other entries, such as an error, which repeats its request.
    pub(crate) fn access_fields(&self) -> Option<&'a str> {
        let (titles, fields) = self.rest.split_at(self.rest.find("\t{")?);
        let is_access = titles.starts_with("http.log.access") || titles.ends_with("handled request");
        is_access.then(|| &fields[1..])
    }
}
