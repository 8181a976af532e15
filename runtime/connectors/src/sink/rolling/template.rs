//! A sink's `path`, with its patterns.

use std::path::{Path, PathBuf};

use regex::Regex;
use wasmill_engine::value::Field;

use super::targets::real_path;

/// The letters that may follow a `%`, each with a regular expression for what it writes.
const SPECIFIERS: [(&str, &str); 7] = [
    ("YG", "[0-9]{4}"),
    ("ymdHMSV", "[0-9]{2}"),
    ("j", "[0-9]{3}"),
    ("u", "[0-9]"),
    ("F", "[0-9]{4}-[0-9]{2}-[0-9]{2}"),
    ("TR", "[0-9]{2}(?::[0-9]{2}){1,2}"),
    ("abAB", "[A-Za-z]+"),
];
const HELP: &str = "help: `{n}` counts files, `{%Y-%m-%d}` is the record's time, `{shop}` is its \
                    field `shop`, and `{{` is a brace";

#[derive(Clone, Debug, PartialEq)]
pub enum Token {
    Text(String),
    /// A `strftime` format.
    Time(String),
    Field(Field),
    Number,
}

#[derive(Clone, Debug)]
pub struct Template {
    /// The folder that all files are in or below: empty, or with a `/` at its end.
    pub root: String,
    /// The rest of the path.
    pub tokens: Vec<Token>,
    /// Matches the names below `root`, and captures `{n}`.
    regex: Regex,
}

impl Template {
    /// An error says what is wrong with `path`.
    pub fn parse(path: &str) -> Result<Self, String> {
        let mut tokens = tokenize(path)?;
        let mut root = String::new();
        if let Some(Token::Text(text)) = tokens.first_mut() {
            root = text.drain(..text.rfind('/').map_or(0, |at| at + 1)).collect();
        }
        tokens.retain(|token| *token != Token::Text(String::new()));
        check_number(&tokens)?;
        // With a letter for each field, which is never empty and begins with no dot.
        let (mut outline, mut expression) = (String::new(), String::new());
        for token in &tokens {
            let (text, matcher) = match token {
                Token::Text(text) => (text.as_str(), regex::escape(text)),
                Token::Time(format) => (format.as_str(), time_expression(format)?),
                Token::Field(_) => ("x", "(?:[^/.][^/]*)?".to_owned()),
                Token::Number => ("0", "([0-9]{1,18})".to_owned()),
            };
            outline += text;
            expression += &matcher;
        }
        if outline.is_empty() || outline.ends_with('/') {
            return Err("`path` must name a file".into());
        } else if outline.split('/').any(|name| matches!(name, "" | "." | "..")) {
            return Err("`path` cannot have `//`, `.` or `..` after a pattern".into());
        }
        let regex = Regex::new(&format!("^{expression}$")).map_err(|_| "`path` is too long")?;
        Ok(Template { root, tokens, regex })
    }

    /// Whether it names many files, and not one.
    pub fn rolls(&self) -> bool {
        self.tokens.contains(&Token::Number)
    }

    pub fn has_time(&self) -> bool {
        self.tokens.iter().any(|token| matches!(token, Token::Time(_)))
    }

    /// The name of its only file, unless it rolls.
    pub fn only_name(&self) -> Option<&str> {
        if let [Token::Text(name)] = &self.tokens[..] { Some(name) } else { None }
    }

    /// How many folders lie between `root` and a file.
    pub fn depth(&self) -> usize {
        let slashes = |token: &Token| match token {
            Token::Text(text) | Token::Time(text) => text.matches('/').count(),
            _ => 0,
        };
        self.tokens.iter().map(slashes).sum()
    }

    /// The `{n}` of the file that has this name below `root`, if it is one of the sink's.
    pub fn number_of(&self, name: &str) -> Option<u64> {
        self.regex.captures(name)?.get(1)?.as_str().parse().ok()
    }

    /// The same path below another `root`.
    pub fn below(&self, root: &Path) -> PathBuf {
        let escaped = |text: &str| text.replace('{', "{{").replace('}', "}}");
        let spell = |token: &Token| match token {
            Token::Text(text) => escaped(text),
            Token::Time(format) => format!("{{{format}}}"),
            Token::Field(field) => format!("{{{}}}", field.as_str()),
            Token::Number => "{n}".to_owned(),
        };
        let rest: String = self.tokens.iter().map(spell).collect();
        Path::new(&escaped(&root.to_string_lossy())).join(rest)
    }
}

fn tokenize(mut path: &str) -> Result<Vec<Token>, String> {
    let (mut tokens, mut text) = (Vec::new(), String::new());
    if path.contains(char::is_control) {
        return Err("`path` has a control character".into());
    }
    while let Some(at) = path.find(['{', '}']) {
        text += &path[..at];
        let (brace, rest) = path[at..].split_at(1);
        if let Some(rest) = rest.strip_prefix(brace) {
            text += brace;
            path = rest;
            continue;
        }
        let Some((pattern, rest)) = rest.split_once('}').filter(|_| brace == "{") else {
            return Err(format!("`path` has a `{brace}` that belongs to no pattern\n{HELP}"));
        };
        tokens.extend([Token::Text(std::mem::take(&mut text)), token(pattern)?]);
        path = rest;
    }
    tokens.push(Token::Text(text + path));
    Ok(tokens)
}

fn token(pattern: &str) -> Result<Token, String> {
    let is_name = pattern.starts_with(|c: char| c.is_alphabetic() || c == '_')
        && pattern.chars().all(|c| c.is_alphanumeric() || "_- ".contains(c));
    match pattern {
        "n" => Ok(Token::Number),
        _ if pattern.starts_with('%') => {
            time_expression(pattern).map(|_| Token::Time(pattern.into()))
        }
        _ if is_name || pattern.starts_with('/') => Ok(Token::Field(Field::new(pattern))),
        _ => Err(format!("`{{{pattern}}}` in `path` is not a known pattern\n{HELP}")),
    }
}

fn time_expression(format: &str) -> Result<String, String> {
    let mut expression = String::new();
    for piece in format.split('%').skip(1) {
        let known = SPECIFIERS.iter().find_map(|(letters, matcher)| {
            Some((matcher, piece.strip_prefix(|c| letters.contains(c))?))
        });
        let Some((matcher, text)) = known else {
            return Err(format!(
                "`%{piece:.1}` in `path` is not a known pattern\n\
                 help: a time may have %Y %m %d %H %M %S, and %y %j %F %T %R %G %V %u %a %A %b %B"
            ));
        };
        expression += matcher;
        expression += &regex::escape(text);
    }
    Ok(expression)
}

/// Makes sure that no two files get one name, and that a name gives its number back.
fn check_number(tokens: &[Token]) -> Result<(), String> {
    let Some(at) = tokens.iter().position(|token| *token == Token::Number) else {
        return match tokens {
            [] | [Token::Text(_)] => Ok(()),
            _ => Err("a `path` with patterns needs `{n}` in the file's name\n\
                      help: end it like `part-{n}.jsonl`"
                .into()),
        };
    };
    let (before, after) = (&tokens[..at], &tokens[at + 1..]);
    let may_follow = |token: &Token| match token {
        Token::Text(text) | Token::Time(text) => !text.contains('/'),
        _ => false,
    };
    let is_set_off = match before {
        [] | [Token::Text(_)] => true,
        [.., Token::Text(text)] => !text.chars().all(|c| c.is_ascii_digit()),
        _ => false,
    };
    if !after.iter().all(may_follow) {
        Err("`{n}` must be in the file's name, once, and after any field".into())
    } else if !is_set_off {
        Err("`{n}` needs a mark such as `-` between it and the pattern before it".into())
    } else {
        Ok(())
    }
}

/// The files of a job's rolling sinks, which its sources must not read.
#[derive(Clone, Default)]
pub struct RolledFiles(Vec<Template>);

impl RolledFiles {
    /// `outputs` are the real paths of all the job's sinks.
    pub fn new(outputs: &[PathBuf]) -> Self {
        let templates = outputs.iter().filter_map(|path| Template::parse(path.to_str()?).ok());
        RolledFiles(templates.filter(Template::rolls).collect())
    }

    pub fn contains(&self, file: &Path) -> bool {
        let number = |template: &Template| {
            let real = real_path(Path::new(""), file.to_str()?);
            template.number_of(real.to_str()?.strip_prefix(&template.root)?)
        };
        self.0.iter().any(|template| number(template).is_some())
    }
}
