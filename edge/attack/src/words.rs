//! Gives each run of letters and digits its symbol in the signature: that of a number, of a list below, or of any word.
//!
//! With one symbol for a whole list, what the model learns of `sleep(` holds for `benchmark(`. A change here changes
//! the features, so every model must then be trained again.

use crate::escapes::FOREIGN;

/// Each list's symbol is its position after [`FIRST_LIST`]. Digits have been folded to `0`.
const LISTS: [&str; 14] = [
    "and or xor",
    "like rlike regexp between is in not",
    "select",
    "union",
    "from where having order group by limit into values set table all distinct case when then else end as procedure",
    "insert update delete drop create alter truncate exec execute declare waitfor shutdown grant",
    "null true false",
    "sleep benchmark delay concat substring substr mid ascii char chr hex unhex cast convert count length version \
     database user extractvalue updatexml ifnull coalesce exists rand floor randomblob outfile dumpfile cmdshell",
    "script iframe object embed svg img body input video audio details marquee form meta link style base frame math \
     button textarea source applet",
    "alert confirm prompt eval fetch atob settimeout setinterval fromcharcode function constructor import",
    "document window location cookie domain innerhtml top self parent localstorage",
    "javascript vbscript srcdoc expression",
    "cat ls id pwd echo sh env ps rm cp mv dir type ping head tail find grep touch kill",
    "whoami uname wget curl nc ncat netcat bash zsh ksh nslookup ifconfig ipconfig netstat chmod powershell cmd \
     certutil systeminfo tasklist hostname python python0 perl ruby php telnet mkfifo busybox printf sudo passwd \
     system passthru popen ifs",
];

const NUMBER: u8 = b'0';
const WORD: u8 = b'a';
/// That of `on` and three or more letters, as in `onload`: there are too many event handlers to list.
const HANDLER: u8 = b'h';
const FIRST_LIST: u8 = b'A';

/// How far a run has been read.
#[derive(Clone, Copy, Default)]
pub(crate) struct State(u16);

impl State {
    #[inline]
    pub(crate) fn after(self, byte: u8) -> Self {
        Self(TRIE.next[usize::from(self.0) % MAX_STATES][usize::from(COLUMNS[usize::from(byte)]) % WIDTH])
    }

    #[inline]
    pub(crate) fn is_in_run(self) -> bool {
        self.0 != OUTSIDE
    }

    /// The run's symbol if it ends here.
    #[inline]
    pub(crate) fn symbol(self) -> u8 {
        TRIE.symbols[usize::from(self.0) % MAX_STATES]
    }
}

const MAX_STATES: usize = 1024;
const OUTSIDE: u16 = 0;
const IN_WORD: u16 = 1;
const IN_NUMBER: u16 = 2;
/// After `o`, `on`, and one, two, and three or more further letters.
const IN_HANDLER: [u16; 5] = [3, 4, 5, 6, 7];
const FIRST_FREE: u16 = 8;

/// The columns are: whatever ends a run, the 26 letters, a digit, and a foreign letter.
const WIDTH: usize = 32;
const DIGIT: usize = 27;

static COLUMNS: [u8; 256] = {
    let mut columns = [0; 256];
    let mut letter = b'a';
    while letter <= b'z' {
        columns[letter as usize] = letter - b'a' + 1;
        letter += 1;
    }
    columns[b'0' as usize] = DIGIT as u8;
    columns[FOREIGN as usize] = DIGIT as u8 + 1;
    columns
};

static TRIE: Trie = Trie::new();

struct Trie {
    next: [[u16; WIDTH]; MAX_STATES],
    symbols: [u8; MAX_STATES],
}

impl Trie {
    const fn new() -> Self {
        let mut row = [IN_WORD; WIDTH];
        row[0] = OUTSIDE;
        let mut trie = Self { next: [row; MAX_STATES], symbols: [WORD; MAX_STATES] };
        trie.next[OUTSIDE as usize][DIGIT] = IN_NUMBER;
        trie.next[IN_NUMBER as usize][DIGIT] = IN_NUMBER;
        trie.symbols[IN_NUMBER as usize] = NUMBER;
        trie.add_handlers();
        let mut list = 0;
        let mut free = FIRST_FREE;
        while list < LISTS.len() {
            free = trie.add_list(LISTS[list].as_bytes(), FIRST_LIST + list as u8, free);
            list += 1;
        }
        trie
    }

    const fn add_handlers(&mut self) {
        let [o, on, one, two, three] = IN_HANDLER;
        self.next[OUTSIDE as usize][COLUMNS[b'o' as usize] as usize] = o;
        self.next[o as usize][COLUMNS[b'n' as usize] as usize] = on;
        let mut letter = 1;
        while letter < DIGIT {
            self.next[on as usize][letter] = one;
            self.next[one as usize][letter] = two;
            self.next[two as usize][letter] = three;
            self.next[three as usize][letter] = three;
            letter += 1;
        }
        self.symbols[three as usize] = HANDLER;
    }

    /// Gives the first state that is still free.
    const fn add_list(&mut self, words: &[u8], symbol: u8, mut free: u16) -> u16 {
        let mut at = 0;
        let mut state = OUTSIDE as usize;
        while at <= words.len() {
            if at == words.len() || words[at] == b' ' {
                self.symbols[state] = symbol;
                state = OUTSIDE as usize;
            } else {
                let next = &mut self.next[state][COLUMNS[words[at] as usize] as usize];
                if *next == IN_WORD {
                    *next = free;
                    free += 1;
                }
                state = *next as usize;
            }
            at += 1;
        }
        free
    }
}

/// The plain twin of the trie.
#[cfg(test)]
pub(crate) fn symbol_of(run: &[u8]) -> u8 {
    match LISTS.iter().position(|list| list.split(' ').any(|word| word.as_bytes() == run)) {
        Some(list) => FIRST_LIST + list as u8,
        None if run.iter().all(u8::is_ascii_digit) => NUMBER,
        None if run.len() >= 5 && run.starts_with(b"on") && run.iter().all(u8::is_ascii_lowercase) => HANDLER,
        None => WORD,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_trie_agrees_with_the_lists_on_every_word_and_its_neighbours() {
        for word in LISTS.iter().flat_map(|list| list.split(' ')).chain(["000", "onload", "onl0ad"]) {
            let prefixes = (1..=word.len()).map(|length| word[..length].to_owned());
            for run in prefixes.chain([format!("{word}x"), format!("x{word}"), format!("{word}0")]) {
                let state = run.bytes().fold(State::default(), State::after);
                assert_eq!(state.symbol(), symbol_of(run.as_bytes()), "{run}");
            }
        }
    }
}
