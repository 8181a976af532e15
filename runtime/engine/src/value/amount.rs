//! What may stand around the digits of an amount: a sign, brackets and a currency.

const MINUS: [char; 3] = ['-', '−', '–'];

/// The currency codes of ISO 4217.
const CODES: &str = "\
    AED AFN ALL AMD ANG AOA ARS AUD AWG AZN BAM BBD BDT BGN BHD BIF BMD BND BOB BRL BSD BTN BWP \
    BYN BZD CAD CDF CHF CLP CNY COP CRC CUP CVE CZK DJF DKK DOP DZD EGP ERN ETB EUR FJD FKP GBP \
    GEL GHS GIP GMD GNF GTQ GYD HKD HNL HRK HTG HUF IDR ILS INR IQD IRR ISK JMD JOD JPY KES KGS \
    KHR KMF KPW KRW KWD KYD KZT LAK LBP LKR LRD LSL LYD MAD MDL MGA MKD MMK MNT MOP MRU MUR MVR \
    MWK MXN MYR MZN NAD NGN NIO NOK NPR NZD OMR PAB PEN PGK PHP PKR PLN PYG QAR RON RSD RUB RWF \
    SAR SBD SCR SDG SEK SGD SHP SLE SOS SRD SSP STN SVC SYP SZL THB TJS TMT TND TOP TRY TTD TWD \
    TZS UAH UGX USD UYU UZS VES VND VUV WST XAF XCD XCG XOF XPF YER ZAR ZMW ZWG";

/// Currencies that are written as words, with or without a full stop.
const WORDS: [&str; 18] = [
    "kr", "Kr", "zł", "Kč", "Ft", "Fr", "lei", "R", "Rs", "Rp", "RM", "TL", "руб", "лв", "грн",
    "円", "元", "원",
];

/// A number as it is written in accounts, such as `(£1,200.50)` or `12,50- EUR`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Amount<'a> {
    /// Whether it has a minus, before or after, or brackets.
    pub is_negative: bool,
    /// The sign, code or word for its currency, of at most seven bytes.
    pub currency: Option<&'a str>,
    /// From its first digit or point to its last digit. It need not be a number.
    pub digits: &'a str,
}

impl<'a> Amount<'a> {
    /// Takes at most one sign and one currency off `text`. `None` if anything else is around it.
    pub fn split(text: &'a str) -> Option<Self> {
        let (mut rest, mut sign, mut currency) = (text.trim(), None, None);
        while !is_bare(rest) {
            // An accounting format shows zero as `$ -`.
            if currency.is_some() && sign.is_none() && rest.strip_prefix(MINUS) == Some("") {
                return Some(Amount { is_negative: false, currency, digits: "0" });
            }
            // Prices are written `12,-` and `12.–`, and some programs write `12.`.
            let whole = rest.strip_suffix(MINUS).unwrap_or(rest).strip_suffix(['.', ',']);
            let is_whole = |text: &&str| text.chars().all(|c| c.is_ascii_digit() || c == '\'');
            if let Some(whole) = whole.filter(is_whole) {
                rest = whole;
            } else if let Some((name, inner)) = strip_currency(rest).filter(|_| currency.is_none())
            {
                (currency, rest) = (Some(name), inner.trim());
            } else {
                let (is_negative, inner) = strip_sign(rest).filter(|_| sign.is_none())?;
                (sign, rest) = (Some(is_negative), inner.trim());
            }
        }
        Some(Amount { is_negative: sign == Some(true), currency, digits: rest })
    }

    /// Whether its currency shows that the decimal mark is a point, where the digits leave that open.
    pub fn implies_decimal_point(&self) -> bool {
        match self.currency {
            Some("£" | "¥" | "￥" | "₹" | "₩" | "US$" | "JPY" | "CNY" | "円" | "元" | "원") => {
                true
            }
            // `$1.234` may be pesos by the thousand, but nobody writes their thousandths.
            Some("$" | "USD" | "CAD" | "AUD" | "NZD") => self.digits.contains(','),
            _ => false,
        }
    }
}

fn is_bare(text: &str) -> bool {
    matches!(text.as_bytes(), [b'0'..=b'9'] | [b'0'..=b'9' | b'.', .., b'0'..=b'9'])
}

/// Whether the sign is a minus, and what it leaves.
fn strip_sign(text: &str) -> Option<(bool, &str)> {
    if let Some(rest) = text.strip_prefix('+') {
        return Some((false, rest));
    }
    let bracketed = text.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
    let rest = bracketed.or(text.strip_prefix(MINUS)).or(text.strip_suffix(MINUS))?;
    Some((true, rest))
}

/// The currency at either end, and what it leaves.
fn strip_currency(text: &str) -> Option<(&str, &str)> {
    let is_part = |c: char| !(c.is_ascii_digit() || c.is_whitespace() || "()+−–-".contains(c));
    let (after, before) = (text.trim_start_matches(is_part), text.trim_end_matches(is_part));
    let (first, last) = (&text[..text.len() - after.len()], &text[before.len()..]);
    if let Some(name) = currency(first) {
        return Some((name, after));
    }
    // In `$.50` the point is the number's.
    if let Some(sign) = first.strip_suffix('.').filter(|sign| sign.ends_with(is_symbol)) {
        return Some((currency(sign)?, &text[sign.len()..]));
    }
    Some((currency(last)?, before))
}

/// The one name for the currency that `word` stands for.
fn currency(word: &str) -> Option<&str> {
    let abbreviated = word.strip_suffix('.').unwrap_or(word);
    let symbol = word.trim_matches(|c: char| c.is_ascii_uppercase());
    let is_sign = word.len() <= 6 && symbol.strip_prefix(is_symbol) == Some("");
    match word {
        "EUR" => Some("€"),
        "GBP" => Some("£"),
        "INR" => Some("₹"),
        _ if is_sign || word.len() == 3 && CODES.split(' ').any(|code| code == word) => Some(word),
        _ => WORDS.contains(&abbreviated).then_some(abbreviated),
    }
}

fn is_symbol(c: char) -> bool {
    matches!(c, '$' | '¢'..='¥' | '֏' | '৳' | '฿' | '៛' | '\u{20a0}'..='\u{20c0}')
        || matches!(c, '﷼' | '＄' | '￡' | '￥' | '￦')
}
