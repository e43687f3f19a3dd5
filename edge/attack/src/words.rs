//! Gives each run of letters and digits its symbol in the signature: that of a number, of a list, or of any word.

use crate::escapes::FOREIGN;
use crate::vocabulary;

pub(crate) static OF_THREE_KINDS: Trie<1024> = Trie::new(&vocabulary::OF_THREE_KINDS);
pub(crate) static OF_FIVE_KINDS: Trie<2048> = Trie::new(&vocabulary::OF_FIVE_KINDS);

const NUMBER: u8 = b'0';
const WORD: u8 = b'a';
/// That of `on` and three or more letters, as in `onload`: there are too many event handlers to list.
const HANDLER: u8 = b'h';

/// Folded text has no capitals, and no byte above [`FOREIGN`].
const fn symbol_of_list(position: usize) -> u8 {
    if position < 26 { b'A' + position as u8 } else { FOREIGN + position as u8 }
}

/// How far a run has been read.
#[derive(Clone, Copy, Default)]
pub(crate) struct State(u16);

impl State {
    #[inline]
    pub(crate) fn is_in_run(self) -> bool {
        self.0 != OUTSIDE
    }
}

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

pub(crate) struct Trie<const STATES: usize> {
    next: [[u16; WIDTH]; STATES],
    symbols: [u8; STATES],
}

impl<const STATES: usize> Trie<STATES> {
    #[inline]
    pub(crate) fn after(&self, state: State, byte: u8) -> State {
        State(self.next[usize::from(state.0) % STATES][usize::from(COLUMNS[usize::from(byte)]) % WIDTH])
    }

    /// The run's symbol if it ends here.
    #[inline]
    pub(crate) fn symbol(&self, state: State) -> u8 {
        self.symbols[usize::from(state.0) % STATES]
    }

    const fn new(lists: &[&str]) -> Self {
        let mut row = [IN_WORD; WIDTH];
        row[0] = OUTSIDE;
        let mut trie = Self { next: [row; STATES], symbols: [WORD; STATES] };
        trie.next[OUTSIDE as usize][DIGIT] = IN_NUMBER;
        trie.next[IN_NUMBER as usize][DIGIT] = IN_NUMBER;
        trie.symbols[IN_NUMBER as usize] = NUMBER;
        trie.add_handlers();
        let mut list = 0;
        let mut free = FIRST_FREE;
        while list < lists.len() {
            free = trie.add_list(lists[list].as_bytes(), symbol_of_list(list), free);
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
pub(crate) fn symbol_of(lists: &[&str], run: &[u8]) -> u8 {
    match lists.iter().position(|list| list.split(' ').any(|word| word.as_bytes() == run)) {
        Some(list) => symbol_of_list(list),
        None if run.iter().all(u8::is_ascii_digit) => NUMBER,
        None if run.len() >= 5 && run.starts_with(b"on") && run.iter().all(u8::is_ascii_lowercase) => HANDLER,
        None => WORD,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compare<const STATES: usize>(trie: &Trie<STATES>, lists: &[&str]) {
        for word in lists.iter().flat_map(|list| list.split(' ')).chain(["000", "onload", "onl0ad"]) {
            let prefixes = (1..=word.len()).map(|length| word[..length].to_owned());
            for run in prefixes.chain([format!("{word}x"), format!("x{word}"), format!("{word}0")]) {
                let state = run.bytes().fold(State::default(), |state, byte| trie.after(state, byte));
                assert_eq!(trie.symbol(state), symbol_of(lists, run.as_bytes()), "{run}");
            }
        }
    }

    #[test]
    fn the_trie_agrees_with_the_lists_on_every_word_and_its_neighbours() {
        compare(&OF_THREE_KINDS, &vocabulary::OF_THREE_KINDS);
        compare(&OF_FIVE_KINDS, &vocabulary::OF_FIVE_KINDS);
    }
}
