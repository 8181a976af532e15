//! Runs `sqlparser` within limits, and turns its places into byte ranges.

use std::ops::Range;

use sqlparser::dialect::DuckDbDialect;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Location, Span, Token, TokenWithSpan, Tokenizer};

const MAX_LEN: usize = 64 << 10;
/// A run of operators makes a tree as deep as it is long, and dropping that recurses.
const MAX_TOKENS: usize = 20_000;
const MAX_NESTING: usize = 48;

/// Something wrong at a place in an expression.
#[derive(Clone, Debug)]
pub struct Mistake {
    /// The bytes of the expression's text.
    pub at: Range<usize>,
    pub message: String,
    pub help: Option<String>,
}

pub type Compiled<T> = Result<T, Box<Mistake>>;

impl Mistake {
    pub fn new(at: Range<usize>, message: impl Into<String>) -> Box<Self> {
        Box::new(Mistake { at, message: message.into(), help: None })
    }

    pub fn help(mut self: Box<Self>, help: impl Into<String>) -> Box<Self> {
        self.help = Some(help.into());
        self
    }
}

/// An expression's text.
pub struct Source<'a> {
    pub text: &'a str,
    /// The byte of each character, line by line.
    offsets: Vec<Vec<usize>>,
    tokens: Vec<TokenWithSpan>,
}

impl<'a> Source<'a> {
    pub fn new(text: &'a str) -> Compiled<Self> {
        if text.len() > MAX_LEN {
            return Err(Mistake::new(0..0, "an expression may have up to 64KiB"));
        }
        let mut offsets = vec![Vec::new()];
        for (at, c) in text.char_indices() {
            offsets.last_mut().expect("there is a first line").push(at);
            offsets.extend((c == '\n').then(Vec::new));
        }
        let source = Source { text, offsets, tokens: Vec::new() };
        Ok(Source { tokens: source.tokenize()?, ..source })
    }

    fn offset(&self, Location { line, column }: Location) -> usize {
        let line = self.offsets.get((line as usize).wrapping_sub(1));
        let found = line.and_then(|line| line.get((column as usize).wrapping_sub(1)));
        found.copied().unwrap_or(self.text.len())
    }

    /// The whole text, if the parser does not know the place.
    pub fn range(&self, span: Span) -> Range<usize> {
        if span == Span::empty() {
            return 0..self.text.len();
        }
        self.offset(span.start)..self.offset(span.end)
    }

    /// Reads a list with commas. Each item comes with its bytes.
    pub fn list<T>(
        &self,
        item: impl Fn(&mut Parser<'_>) -> Result<T, ParserError>,
    ) -> Compiled<Vec<(T, Range<usize>)>> {
        let mut parser = Parser::new(&DuckDbDialect {})
            .with_recursion_limit(3 * MAX_NESTING)
            .with_tokens_with_locations(self.tokens.clone());
        let mut items = Vec::new();
        loop {
            let start = self.offset(parser.peek_token_ref().span.start);
            let parsed = item(&mut parser).map_err(|error| self.explain(error))?;
            let next = parser.next_token();
            let end = self.offset(next.span.start);
            items.push((parsed, start..start + self.text[start..end].trim_end().len()));
            match next.token {
                Token::Comma if parser.peek_token_ref().token != Token::EOF => {}
                Token::Comma | Token::EOF => return Ok(items),
                _ => {
                    let message = format!("`{next}` cannot follow here");
                    return Err(Mistake::new(self.range(next.span), message));
                }
            }
        }
    }

    /// The call that begins at the byte `start`, and its `FILTER` if it has one. Spaces, comments and
    /// the case of a function's name do not change their spelling.
    pub fn spell_call(&self, start: usize) -> [String; 2] {
        let tokens = self.tokens.iter().skip_while(|it| self.offset(it.span.start) < start);
        let mut tokens = tokens.map(|token| &self.text[self.range(token.span)]).peekable();
        [false, true].map(|is_filter| {
            let (mut spelled, mut depth) = (String::new(), 0);
            let is_there =
                !is_filter || tokens.peek().is_some_and(|it| it.eq_ignore_ascii_case("filter"));
            while let Some(token) = tokens.next_if(|_| is_there) {
                if !(matches!(token, "(" | ")" | "." | ",")
                    || spelled.is_empty()
                    || spelled.ends_with(['(', '.']))
                {
                    spelled.push(' ');
                }
                let is_function = tokens.peek() == Some(&"(") && !spelled.ends_with('.');
                spelled += &if is_function { token.to_lowercase() } else { token.to_owned() };
                depth += i32::from(token == "(") - i32::from(token == ")");
                if token == ")" && depth == 0 {
                    break;
                }
            }
            spelled
        })
    }

    fn tokenize(&self) -> Compiled<Vec<TokenWithSpan>> {
        let tokens = Tokenizer::new(&DuckDbDialect {}, self.text).tokenize_with_location();
        let mut tokens = tokens.map_err(|error| {
            let at = self.offset(error.location);
            Mistake::new(at..self.text.ceil_char_boundary(at + 1), uncapitalized(&error.message))
        })?;
        tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
        if tokens.len() > MAX_TOKENS {
            let message = format!("an expression may have up to {MAX_TOKENS} tokens");
            return Err(Mistake::new(self.range(tokens[MAX_TOKENS].span), message));
        }
        let mut depth = 0_usize;
        for token in &mut tokens {
            match token.token {
                Token::Pipe => {
                    return Err(Mistake::new(self.range(token.span), "there is no operator `|`"));
                }
                // The parser binds `||` as it does `*`. In SQL it binds as `|` does, after `+`.
                Token::StringConcat => token.token = Token::Pipe,
                Token::LParen | Token::LBracket if depth == MAX_NESTING => {
                    return Err(too_deep(self.range(token.span)));
                }
                Token::LParen | Token::LBracket => depth += 1,
                Token::RParen | Token::RBracket => depth = depth.saturating_sub(1),
                _ => {}
            }
        }
        Ok(tokens)
    }

    /// The parser has the place of an error only in its text.
    fn explain(&self, error: ParserError) -> Box<Mistake> {
        let (ParserError::ParserError(text) | ParserError::TokenizerError(text)) = error else {
            return too_deep(0..self.text.len());
        };
        let placed = self.tokens.iter().find_map(|token| {
            Some((text.strip_suffix(&token.span.start.to_string())?, self.range(token.span)))
        });
        let end = self.text.trim_end().len();
        let (text, at) = placed.unwrap_or((&text, end..end));
        let message = uncapitalized(text).replace("expected: ", "expected ");
        Mistake::new(
            at,
            message.replace("found: EOF", "found the end").replace("found: ", "found "),
        )
    }
}

pub fn too_deep(at: Range<usize>) -> Box<Mistake> {
    Mistake::new(at, "the expression is nested too deeply")
        .help("work a part of it out in a `select` before this step")
}

fn uncapitalized(text: &str) -> String {
    let mut chars = text.chars();
    chars.next().into_iter().flat_map(char::to_lowercase).chain(chars).collect()
}
