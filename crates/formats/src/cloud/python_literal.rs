//! Parses the subset of Python literals that NumPy writes in a file's header.

use crate::error::{Error, Result, invalid};

/// Bounds the recursion. Each level of nested records adds two.
const MAX_DEPTH: usize = 64;

#[derive(Debug, PartialEq)]
pub(super) enum Literal {
    None,
    Bool(bool),
    Integer(u64),
    String(String),
    /// A list or a tuple.
    Sequence(Vec<Literal>),
    Dictionary(Vec<(Literal, Literal)>),
}

pub(super) fn parse(text: &str) -> Result<Literal> {
    let mut parser = Parser { rest: text };
    let literal = parser.parse_value(0)?;
    if parser.rest.trim_start().is_empty() { Ok(literal) } else { Err(parser.make_error("the end")) }
}

struct Parser<'a> {
    rest: &'a str,
}

impl Parser<'_> {
    fn make_error(&self, expected: &str) -> Error {
        invalid!("expected {expected} at {:?}", self.rest.trim().chars().take(20).collect::<String>())
    }

    /// Skips whitespace, then advances past `token` if it is next.
    fn consume(&mut self, token: char) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).inspect(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: char) -> Result<()> {
        if self.consume(token) { Ok(()) } else { Err(self.make_error(&format!("`{token}`"))) }
    }

    fn parse_value(&mut self, depth: usize) -> Result<Literal> {
        if depth > MAX_DEPTH {
            return Err(invalid!("values are nested more than {MAX_DEPTH} deep"));
        }
        let parse_element = |parser: &mut Self| parser.parse_value(depth + 1);
        let parse_entry = |parser: &mut Self| {
            let key = parse_element(parser)?;
            parser.expect(':')?;
            Ok((key, parse_element(parser)?))
        };
        match ['(', '[', '{', '\'', '"'].into_iter().find(|&opening| self.consume(opening)) {
            Some('(') => self.parse_items(')', parse_element).map(Literal::Sequence),
            Some('[') => self.parse_items(']', parse_element).map(Literal::Sequence),
            Some('{') => self.parse_items('}', parse_entry).map(Literal::Dictionary),
            Some(quote) => {
                self.parse_string(quote).map(Literal::String).ok_or_else(|| self.make_error("a valid string"))
            }
            None => self.parse_word(),
        }
    }

    /// Parses comma-separated items up to `closing`, which may follow a trailing comma.
    fn parse_items<T>(
        &mut self,
        closing: char,
        parse_item: impl Fn(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        while !self.consume(closing) {
            items.push(parse_item(self)?);
            if !self.consume(',') {
                self.expect(closing)?;
                break;
            }
        }
        Ok(items)
    }

    /// Parses the rest of a string after its opening `quote`, with the escapes that `repr` produces.
    fn parse_string(&mut self, quote: char) -> Option<String> {
        let (mut characters, mut string) = (self.rest.chars(), String::new());
        loop {
            let character = characters.next()?;
            if character == quote {
                self.rest = characters.as_str();
                return Some(string);
            }
            let escape = if character == '\\' { Some(characters.next()?) } else { None };
            let mut parse_hex = |digit_count: usize| {
                let digits: String = characters.by_ref().take(digit_count).collect();
                char::from_u32(u32::from_str_radix(&digits, 16).ok()?)
            };
            string.push(match escape {
                None => character,
                Some('n') => '\n',
                Some('r') => '\r',
                Some('t') => '\t',
                Some('x') => parse_hex(2)?,
                Some('u') => parse_hex(4)?,
                Some('U') => parse_hex(8)?,
                Some(escaped) => escaped,
            });
        }
    }

    fn parse_word(&mut self) -> Result<Literal> {
        let rest = self.rest.trim_start_matches(|character: char| character.is_ascii_alphanumeric());
        let literal = match &self.rest[..self.rest.len() - rest.len()] {
            "None" => Literal::None,
            "True" => Literal::Bool(true),
            "False" => Literal::Bool(false),
            // Python 2 appends `L` to a long integer.
            word => {
                Literal::Integer(word.trim_end_matches('L').parse().map_err(|_| self.make_error("a value"))?)
            }
        };
        self.rest = rest;
        Ok(literal)
    }
}
