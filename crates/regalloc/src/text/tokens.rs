//! Cuts one line into words and signs.

use super::{Error, Position};
use crate::names::is_word_character;

/// How much of an unexpected word a message repeats.
const QUOTED_CHARACTERS: usize = 40;

#[derive(Clone, Copy)]
pub(super) struct Word<'a> {
    pub text: &'a str,
    pub position: Position,
}

impl Word<'_> {
    /// Says that something else should stand here.
    pub fn expected(self, what: &str) -> Error {
        let shown: String = self.text.chars().take(QUOTED_CHARACTERS).flat_map(char::escape_debug).collect();
        let found = if shown.is_empty() { "the end of the line".to_owned() } else { format!("`{shown}`") };
        self.position.error(format!("expected {what}, found {found}"))
    }
}

/// The unread part of a line. It never starts with white space.
pub(super) struct Line<'a> {
    rest: &'a str,
    pub position: Position,
}

impl<'a> Line<'a> {
    pub fn new(number: usize, text: &'a str) -> Self {
        let rest = text.split_once('#').map_or(text, |(code, _comment)| code).trim_end();
        let mut line = Self { rest, position: Position { line: number, column: 1 } };
        line.advance(0);
        line
    }

    fn advance(&mut self, bytes: usize) {
        let rest = self.rest[bytes..].trim_start();
        self.position.column += self.rest[..self.rest.len() - rest.len()].chars().count();
        self.rest = rest;
    }

    /// The word that comes next, which is empty before a sign.
    fn next_word(&self) -> &'a str {
        self.rest.split(|other| !is_word_character(other)).next().unwrap_or_default()
    }

    pub fn is_empty(&self) -> bool {
        self.rest.is_empty()
    }

    pub fn expected(&self, what: &str) -> Error {
        let first = self.rest.chars().next().map_or(0, char::len_utf8);
        Word { text: &self.rest[..self.next_word().len().max(first)], position: self.position }.expected(what)
    }

    /// Takes this sign or whole word, if it comes next.
    pub fn take(&mut self, token: &str) -> bool {
        let word = self.next_word();
        let found = if word.is_empty() { self.rest.starts_with(token) } else { word == token };
        if found {
            self.advance(token.len());
        }
        found
    }

    pub fn require(&mut self, token: &str, what: &str) -> Result<(), Error> {
        if self.take(token) { Ok(()) } else { Err(self.expected(what)) }
    }

    pub fn word(&mut self, what: &str) -> Result<Word<'a>, Error> {
        let word = Word { text: self.next_word(), position: self.position };
        if word.text.is_empty() {
            return Err(self.expected(what));
        }
        self.advance(word.text.len());
        Ok(word)
    }

    pub fn number(&mut self, what: &str) -> Result<u32, Error> {
        let what = format!("{what}, a whole number below 2^32");
        let word = self.word(&what)?;
        word.text.parse().map_err(|_| word.expected(&what))
    }

    /// A value's name, without its `%`.
    pub fn value(&mut self) -> Result<Word<'a>, Error> {
        let position = self.position;
        self.require("%", "a value such as `%x`")?;
        Ok(Word { position, ..self.word("the name of a value")? })
    }

    /// The rest of the line: one word or more, with or without commas between them.
    pub fn words(&mut self, what: &str) -> Result<Vec<Word<'a>>, Error> {
        let mut words = vec![self.word(what)?];
        while self.take(",") || !self.is_empty() {
            words.push(self.word(what)?);
        }
        Ok(words)
    }

    /// Whether a word comes next.
    pub fn at_word(&self) -> bool {
        !self.next_word().is_empty()
    }
}
