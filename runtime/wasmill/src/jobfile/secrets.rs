//! Keeps passwords and tokens out of the lines that an error quotes.

use wasmill_connectors::kafka::{is_known, is_secret};

/// How the names of tables begin in which any value may be a secret: `properties` and `headers`.
const TABLES: [&str; 2] = ["prop", "headers"];
/// What other programs call a token.
const GUESSES: [&str; 5] = ["auth", "authorization", "bearer", "api_key", "apikey"];

/// A job file with stars for the values of passwords, headers, unknown properties and URLs that
/// may have a login, each byte in its place.
///
/// It works on the text, since a mistake is shown with its line even if the file is not TOML.
pub fn hide_secrets(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    let mut place = Place::default();
    while let Some(at) = text[shown.len()..].find(['=', ':']) {
        let name = text[shown.len()..][..at].trim_end_matches([' ', '\t', '"', '\'']);
        let in_name = |c: char| c.is_alphanumeric() || "._-".contains(c);
        let name = &name[name.trim_end_matches(in_name).len()..];
        let rest = text[shown.len() + at + 1..].trim_start_matches([' ', '\t']);
        let passed = &text[shown.len()..text.len() - rest.len()];
        shown += passed;
        place.pass(passed);
        let property = TABLES.iter().find_map(|it| Some(name.split_once(it)?.1.split_once('.')?.1));
        let property = property.or(place.is_in_properties().then_some(name));
        let opens_table = rest.starts_with('{');
        place.opens |=
            opens_table && (property.is_some() || TABLES.iter().any(|it| name.starts_with(it)));
        let is_unknown = !opens_table && property.is_some_and(|name| !is_known(name));
        // The mistake may be that the password's name is misspelled.
        let is_login = name.starts_with("sasl.") && !name.contains("mechanism")
            || name.starts_with("registry_") && name != "registry_ca"
            || GUESSES.iter().any(|guess| guess.eq_ignore_ascii_case(name));
        let value = &rest[..value_len(rest)];
        if is_secret(name)
            || is_unknown
            || is_login
            || name.starts_with("ssl.key")
            || may_log_in(value)
        {
            if !value.starts_with(['"', '\'']) {
                place.pass(value);
            }
            match names_a_variable(value) {
                true => shown += value,
                false => shown.extend(value.bytes().map(|b| if b == b'\n' { '\n' } else { '*' })),
            }
        }
    }
    shown.clone() + &text[shown.len()..]
}

/// Where in a job file's text [`hide_secrets`] is.
#[derive(Default)]
struct Place {
    /// Whether the last heading is like `[step.properties]`.
    under_heading: bool,
    /// Whether the next brace opens properties, and how many such are open.
    opens: bool,
    depth: usize,
}

impl Place {
    fn is_in_properties(&self) -> bool {
        self.under_heading || self.depth > 0
    }

    fn pass(&mut self, text: &str) {
        for line in text.lines().skip(1).filter(|line| line.trim_start().starts_with('[')) {
            self.under_heading = TABLES.iter().any(|it| line.contains(&format!(".{it}")));
        }
        for byte in text.bytes() {
            match byte {
                b'{' if std::mem::take(&mut self.opens) || self.depth > 0 => self.depth += 1,
                b'}' => self.depth = self.depth.saturating_sub(1),
                _ => {}
            }
        }
    }
}

/// The length of the string that `text` starts with. If it is amiss, the line's end is its end.
fn value_len(text: &str) -> usize {
    let line = text.find('\n').unwrap_or(text.len());
    let Some(quote) = ["\"\"\"", "'''", "\"", "'"].into_iter().find(|q| text.starts_with(q)) else {
        return line;
    };
    let (within, escapes) = (if quote.len() == 3 { text } else { &text[..line] }, quote != "'");
    let closes = |end: &usize| {
        let after = within[end + quote.len()..].trim_start_matches([' ', '\t']);
        let escaped = escapes && within[..*end].ends_with('\\');
        *end >= quote.len()
            && !escaped
            && after.chars().next().is_none_or(|c| ",}#\r\n".contains(c))
    };
    let end = within.match_indices(quote).map(|(end, _)| end).find(closes);
    end.map_or(within.len(), |end| end + quote.len())
}

/// Whether a value is a URL with a user or a query.
fn may_log_in(value: &str) -> bool {
    let url = value.split_once("://").filter(|(scheme, _)| !scheme.contains([' ', '=']));
    // The mistake may be that `USER:PASSWORD@HOST` lacks its scheme.
    let login = value.rsplit_once('@').map_or("", |(login, _)| login);
    url.is_some_and(|(_, rest)| rest.contains(['@', '?']))
        || login.contains(':') && !login.contains(' ')
}

fn names_a_variable(value: &str) -> bool {
    let name = value.trim_matches(['"', '\'']).strip_prefix("${").and_then(|v| v.strip_suffix('}'));
    name.is_some_and(|name| name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_'))
}
