//! Cuts one line into words and signs.

use super::{Error, Position, literal};
use crate::model::names::is_word_character;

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
        let shown = literal::escape_controls(&self.text.chars().take(QUOTED_CHARACTERS).collect::<String>());
        let found = if shown.is_empty() { "the end of the line".to_owned() } else { format!("`{shown}`") };
        self.position.error(format!("expected {what}, found {found}"))
    }
}

/// The unread part of a line. It never starts with white space or a comment.
pub(super) struct Line<'a> {
    rest: &'a str,
    pub position: Position,
}

impl<'a> Line<'a> {
    pub fn new(number: usize, text: &'a str) -> Self {
        let mut line = Self { rest: text, position: Position { line: number, column: 1 } };
        line.advance(0);
        line
    }

    fn advance(&mut self, bytes: usize) {
        let rest = self.rest[bytes..].trim_start();
        let is_at_end = rest.is_empty() || rest.starts_with('#');
        let passed = if is_at_end { bytes } else { self.rest.len() - rest.len() };
        self.position.column += self.rest[..passed].chars().count();
        self.rest = if is_at_end { "" } else { rest };
    }

    /// The word that comes next, which is empty before a sign.
    pub fn next_word(&self) -> &'a str {
        self.rest.split(|other| !is_word_character(other)).next().unwrap_or_default()
    }

    pub fn len(&self) -> usize {
        self.rest.len()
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

    /// The literal that comes next, if one does.
    pub fn literal(&mut self) -> Result<Option<String>, Error> {
        let (text, length) = match self.rest.strip_prefix('"') {
            Some(quoted) => {
                let (text, length) = literal::unquote(quoted).map_err(|cause| self.position.error(cause))?;
                (text, length + 1)
            }
            None => {
                let length = literal::bare_length(self.rest);
                (self.rest[..length].to_owned(), length)
            }
        };
        self.advance(length);
        Ok((length > 0).then_some(text))
    }

    /// Whether this sign comes next.
    pub fn at(&self, sign: char) -> bool {
        self.rest.starts_with(sign)
    }

    /// The items in the parentheses that come next, if any do.
    pub fn list<T>(&mut self, mut item: impl FnMut(&mut Self) -> Result<T, Error>) -> Result<Vec<T>, Error> {
        let mut items = Vec::new();
        if self.take("(") {
            while !self.take(")") {
                if !items.is_empty() {
                    self.require(",", "`,` or `)`")?;
                }
                items.push(item(self)?);
            }
        }
        Ok(items)
    }

    /// Whether a word comes next.
    pub fn at_word(&self) -> bool {
        !self.next_word().is_empty()
    }
}
