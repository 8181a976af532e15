//! Reads libpq's two kinds of connection string. Any part of one may be a stray piece of a
//! password, so an error quotes no value.

use std::collections::BTreeMap;

use percent_encoding::percent_decode_str;

/// Values by libpq's keywords.
pub type Parameters = BTreeMap<String, String>;

const NEITHER_FORM: &str = "expected a URL such as `postgres://user@host/database`, or pairs such \
                            as `host=localhost dbname=shop`";

pub fn parse(text: &str) -> Result<Parameters, String> {
    let url = ["postgres://", "postgresql://"].iter().find_map(|it| text.strip_prefix(it));
    let parameters = url.map_or_else(|| parse_pairs(text), parse_url)?;
    let is_keyword = |name: &str| name.bytes().all(|it| it.is_ascii_alphanumeric() || it == b'_');
    if !parameters.keys().all(|name| is_keyword(name)) {
        return Err(NEITHER_FORM.into());
    }
    if parameters.values().any(|value| value.contains('\0')) {
        return Err("a connection string cannot hold a NUL byte".into());
    }
    Ok(parameters)
}

/// `[user[:password]@][host][:port][,...][/database][?name=value[&...]]`
fn parse_url(url: &str) -> Result<Parameters, String> {
    let authority = &url[..url.find('/').unwrap_or(url.len())];
    let (login, rest) = match authority.rfind('@') {
        Some(at) => (&url[..at], &url[at + 1..]),
        None => ("", url),
    };
    let (user, password) = login.split_once(':').unwrap_or((login, ""));
    let (rest, query) = rest.split_once('?').unwrap_or((rest, ""));
    let (addresses, dbname) = rest.split_once('/').unwrap_or((rest, ""));
    if dbname.contains('@') {
        return Err("in a URL, write `/` in a password as `%2F`, and `@` in a name as `%40`".into());
    }
    let (hosts, ports): (Vec<_>, Vec<_>) = addresses.split(',').map(split_address).unzip();
    let (host, port) = (hosts.join(","), ports.join(","));

    let mut parameters = Parameters::new();
    let parts = [
        ("user", user),
        ("password", password),
        ("host", &host),
        ("port", &port),
        ("dbname", dbname),
    ];
    for (name, value) in parts.into_iter().filter(|(_, value)| !value.is_empty()) {
        parameters.insert(name.into(), decode(value)?);
    }
    for pair in query.split('&').filter(|pair| !pair.is_empty()) {
        match pair.split_once('=').ok_or("a parameter in the URL has no `=`")? {
            ("ssl", "true") => parameters.insert("sslmode".into(), "require".into()),
            (name, value) => parameters.insert(decode(name)?, decode(value)?),
        };
    }
    Ok(parameters)
}

fn split_address(address: &str) -> (&str, &str) {
    match address.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
        Some((ipv6, rest)) => (ipv6, rest.strip_prefix(':').unwrap_or(rest)),
        None => address.split_once(':').unwrap_or((address, "")),
    }
}

fn decode(text: &str) -> Result<String, String> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded.map(Into::into).map_err(|_| "a `%` in the URL does not encode UTF-8".into())
}

/// `name=value name='a value'`, with `\` before a quote or a backslash.
fn parse_pairs(text: &str) -> Result<Parameters, String> {
    let mut parameters = Parameters::new();
    let mut rest = text.trim_start();
    while !rest.is_empty() {
        let (name, after) = rest.split_once('=').ok_or(NEITHER_FORM)?;
        let after = after.trim_start();
        let quoted = after.strip_prefix('\'');
        let mut chars = quoted.unwrap_or(after).chars();
        let mut value = String::new();
        loop {
            match (chars.next(), quoted.is_some()) {
                (Some('\\'), _) => value.extend(chars.next()),
                (Some('\''), true) | (None, false) => break,
                (Some(space), false) if space.is_whitespace() => break,
                (Some(other), _) => value.push(other),
                (None, true) => return Err("a quote in the connection string is not closed".into()),
            }
        }
        parameters.insert(name.trim_end().into(), value);
        rest = chars.as_str().trim_start();
    }
    Ok(parameters)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pairs(text: &str) -> String {
        let pair = |(name, value)| format!("{name}={value}");
        parse(text).unwrap().into_iter().map(pair).collect::<Vec<_>>().join("|")
    }

    #[test]
    fn both_forms_are_read() {
        assert_eq!(pairs("postgres://"), "");
        assert_eq!(
            pairs("postgresql://a%40b:p%2F@x@[::1]:7,h/d%20b?ssl=true&options=-c%20a%3Db"),
            "dbname=d b|host=::1,h|options=-c a=b|password=p/@x|port=7,|sslmode=require|user=a@b"
        );
        assert_eq!(pairs("postgres://%2Frun/d?host=/tmp"), "dbname=d|host=/tmp");
        assert_eq!(pairs(r" host = h password='a \'b\\' user=''"), r"host=h|password=a 'b\|user=");
    }

    #[test]
    fn errors_quote_nothing() {
        for text in [
            "postgres://u:1/hunter2@h/d",
            "postgres://h/d?hunter2",
            "mysql://u:hunter2@h/d?a=b",
            "password=a hunter2",
            "password=a hunter2 host=h",
            "password='hunter2",
            "postgres://u:hunter2%00@h",
        ] {
            assert!(!parse(text).unwrap_err().contains("hunter2"), "{text}");
        }
    }

    #[test]
    fn random_text_does_not_panic() {
        let mut rng = fastrand::Rng::with_seed(1);
        let alphabet: Vec<char> = "a=' \\@:/?&,[]%0é".chars().collect();
        for _ in 0..10_000 {
            let text: String = (0..rng.usize(..12)).flat_map(|_| rng.choice(&alphabet)).collect();
            let _ = (parse(&text), parse(&format!("postgres://{text}")));
        }
    }
}
