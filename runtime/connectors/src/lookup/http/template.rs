//! A URL with places for a request's arguments.
//!
//! No message quotes the URL, which may have a token in it.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use url::{Position, Url};

/// All but what RFC 3986 calls unreserved.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// Stands for a place while the URL is parsed, which leaves letters as they are.
const MARK: &str = "wasmillplace";

#[derive(Clone, Copy)]
enum Place<'a> {
    /// `{}`
    Next,
    /// `{1}` or `$1`
    Number(usize),
    /// `{id}`
    Name(&'a str),
}

pub struct UrlTemplate {
    /// With a mark in each place.
    sample: Url,
    /// The text before each place, and the place's argument.
    pieces: Vec<(String, usize)>,
    end: String,
}

impl UrlTemplate {
    /// `names` has what `{name}` calls each argument.
    pub fn new(text: &str, names: &[&str]) -> Result<Self, String> {
        let (marked, places) = mark_places(text)?;
        let mut sample = Url::parse(&marked).map_err(|error| match marked.contains("://") {
            true => format!("`url` is no URL: {error}"),
            false => "`url` must begin with `http://` or `https://`".into(),
        })?;
        sample.set_fragment(None);
        if !["http", "https"].contains(&sample.scheme()) {
            return Err("`url` must begin with `http://` or `https://`".into());
        }
        let marks = |part: &str| part.matches(MARK).count();
        if marks(&sample[Position::BeforePath..]) != places.len()
            || marks(&sample[..Position::BeforePath]) > 0
        {
            return Err("an argument can stand only in the path or the query of `url`".into());
        }
        let mut texts: Vec<_> = sample.as_str().split(MARK).map(str::to_owned).collect();
        let end = texts.pop().unwrap_or_default();
        if texts.iter().any(|text| text.bytes().rev().take(2).any(|byte| byte == b'%')) {
            return Err("`url` has a `%` just before a place; write it as `%25`".into());
        }
        let pieces = texts.into_iter().zip(assign(&places, names)?).collect();
        Ok(UrlTemplate { sample, pieces, end })
    }

    /// A URL of the same server.
    pub fn sample(&self) -> &Url {
        &self.sample
    }

    /// The URL for these arguments. There is none if one is null, or would make a segment of the
    /// path empty, `.` or `..`: no spelling keeps those from naming another resource.
    pub fn fill(&self, args: &[Option<&str>]) -> Option<Url> {
        let mut text = String::new();
        for (before, arg) in &self.pieces {
            text.push_str(before);
            text.extend(utf8_percent_encode((*args.get(*arg)?)?, ESCAPED));
        }
        text.push_str(&self.end);
        // Parsing resolves dot segments, and changes nothing else here.
        let url = Url::parse(&text).ok().filter(|url| url.as_str() == text)?;
        let segments = |url: &Url| url.path().split('/').filter(|it| !it.is_empty()).count();
        (segments(&url) == segments(&self.sample)).then_some(url)
    }
}

/// `text` with a [`MARK`] for each place, and the places.
fn mark_places(text: &str) -> Result<(String, Vec<Place<'_>>), String> {
    // A password may have any character.
    let authority = text.find("://").map_or(0, |at| at + 3);
    let path = text[authority..].find(['/', '?', '#']).map_or(text.len(), |at| authority + at);
    let (login, mut rest) = text.split_at(text[..path].rfind('@').unwrap_or(0));
    let (mut marked, mut places) = (login.to_owned(), Vec::new());
    while let Some(at) = rest.find(['{', '}', '$']) {
        let (before, sign, after) = (&rest[..at], &rest[at..=at], &rest[at + 1..]);
        marked.push_str(before);
        let digits = after.bytes().take_while(u8::is_ascii_digit).count();
        let inner;
        (inner, rest) = match (sign, after.split_once('}')) {
            ("$", _) if digits == 0 => {
                marked.push('$');
                rest = after;
                continue;
            }
            ("$", _) => after.split_at(digits),
            ("{", Some((inner, after))) if !inner.contains(['{', '"', '/', '&']) => (inner, after),
            _ => {
                return Err("`url` has a brace that is no place; write it as `%7B` or `%7D`".into());
            }
        };
        marked.push_str(MARK);
        places.push(match inner.parse() {
            _ if inner.is_empty() => Place::Next,
            Ok(number) => Place::Number(number),
            Err(_) => Place::Name(inner),
        });
    }
    Ok((marked + rest, places))
}

/// The argument of each place. Every argument must have a place, and so numbers can begin at 0 or 1.
fn assign(places: &[Place<'_>], names: &[&str]) -> Result<Vec<usize>, String> {
    let kind = std::mem::discriminant;
    if places.iter().any(|place| kind(place) != kind(&places[0])) {
        return Err("`url` must have one kind of place: `{}`, numbers or names".into());
    }
    let first = usize::from(!places.iter().any(|place| matches!(place, Place::Number(0))));
    let count = names.len();
    let argument = |(index, place): (usize, &Place<'_>)| match *place {
        Place::Next if index < count => Ok(index),
        Place::Next => Err(format!("`url` has {} places, and `args` has {count}", places.len())),
        Place::Number(number) if number - first < count => Ok(number - first),
        Place::Number(number) => Err(format!("`url` has a place {number}, and `args` has {count}")),
        Place::Name(name) => names.iter().position(|it| *it == name).ok_or_else(|| {
            format!("`url` has the place `{{{name:.40}}}`, and `args` has none of that name")
        }),
    };
    let args = places.iter().enumerate().map(argument).collect::<Result<Vec<_>, _>>()?;
    match (0..count).find(|arg| !args.contains(arg)) {
        Some(arg) => Err(format!(
            "`url` has no place for the argument `{}`; write `{{}}` where it goes",
            names[arg]
        )),
        None => Ok(args),
    }
}

#[cfg(test)]
mod tests {
    use percent_encoding::percent_decode_str;

    use super::*;

    fn random_text(rng: &mut fastrand::Rng, parts: &[&str]) -> String {
        (0..rng.usize(..6)).map(|_| parts[rng.usize(..parts.len())]).collect()
    }

    #[test]
    fn any_text_arrives_as_it_is_or_not_at_all() {
        let template = UrlTemplate::new("http://h/a/{}/b?q={}&r=1", &["x", "y"]).unwrap();
        let parts = [".", "/", "\\", "%2e", "%", "?", "#", "&", "=", "+", " ", "\n", "@", "é", "a"];
        let rng = &mut fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let (x, y) = (random_text(rng, &parts), random_text(rng, &parts));
            let url = template.fill(&[Some(&x), Some(&y)]);
            assert_eq!(url.is_none(), ["", ".", ".."].contains(&&*x), "{x:?}");
            let Some(url) = url else { continue };
            let path = url.path().split('/').map(|it| percent_decode_str(it).decode_utf8_lossy());
            assert_eq!(Vec::from_iter(path), ["", "a", &x, "b"]);
            let query = [("q".into(), y.into()), ("r".into(), "1".into())];
            assert_eq!(Vec::from_iter(url.query_pairs()), query);
            assert_eq!((url.host_str(), url.fragment()), (Some("h"), None));
        }
    }

    #[test]
    fn no_template_lets_an_argument_choose_the_server() {
        let parts =
            ["{}", "{x}", "$1", "{0}", "{", "}", "$", "/", "\\", "@", ":", "?", "#", "é", ".."];
        let rng = &mut fastrand::Rng::with_seed(2);
        for _ in 0..20_000 {
            let text = format!("http://h{}{}", random_text(rng, &parts), random_text(rng, &parts));
            let Ok(template) = UrlTemplate::new(&text, &["x"]) else { continue };
            let url = template.fill(&[Some("other")]).expect(&text);
            assert!(url[Position::BeforePath..].contains("other"), "{text}");
            assert!(!url[..Position::BeforePath].contains("other"), "{text}");
        }
    }
}
