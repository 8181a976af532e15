//! A quick way through JSON as programs write it: with no escapes, and at most one space after a mark.
//!
//! It finds the quotes of 64 bytes at once, and so passes over a string of any length in one step.
//! It checks all that it reads, and gives up on anything else, which a slower reader then takes.

use std::ops::Range;

const MAX_DEPTH: u8 = 32;
const BLOCK: usize = 64;

/// Is told of the members that it wants. It knows each by a number, and the whole value by 0.
pub trait Visitor {
    /// The number of the member of `parent` whose name, without its quotes, is at these bytes.
    fn member(&mut self, parent: usize, name: Range<usize>) -> Option<usize>;

    /// Where the value of that member is.
    fn value(&mut self, member: usize, value: Range<usize>);
}

/// It wants none.
impl Visitor for () {
    #[inline(always)]
    fn member(&mut self, _: usize, _: Range<usize>) -> Option<usize> {
        None
    }

    fn value(&mut self, _: usize, _: Range<usize>) {}
}

/// Whether `json`, which is UTF-8, is certainly one value. If not, `visitor` may have missed some of it.
#[inline]
pub fn walk(json: &[u8], visitor: &mut impl Visitor) -> bool {
    let mut walker = Walker { json, quotes: 0, next_block: 0 };
    let end = match json.first() {
        // Most records are flat, and inlined the walker stays in registers.
        Some(b'{') => walker.object(0, Some(0), MAX_DEPTH, visitor),
        _ => walker.value(0, None, MAX_DEPTH, visitor),
    };
    end == Some(json.len())
}

#[derive(Clone, Copy)]
struct Walker<'a> {
    json: &'a [u8],
    /// A bit for each quote still to come in the block before `next_block`.
    quotes: u64,
    next_block: usize,
}

// Each method takes the offset of a piece of JSON, and gives the offset after it.
impl Walker<'_> {
    #[inline(always)]
    fn next_quote(&mut self) -> Option<usize> {
        while self.quotes == 0 {
            self.quotes = quotes_in(self.json, self.next_block)?;
            self.next_block += BLOCK;
        }
        let at = self.next_block - BLOCK + self.quotes.trailing_zeros() as usize;
        self.quotes &= self.quotes - 1;
        Some(at)
    }

    #[inline(always)]
    fn string(&mut self, at: usize) -> Option<usize> {
        (self.next_quote()? == at).then_some(())?;
        Some(self.next_quote()? + 1)
    }

    #[inline(always)]
    fn past_mark(&self, at: usize) -> usize {
        if self.json.get(at + 1) == Some(&b' ') {
            std::hint::cold_path();
            return at + 2;
        }
        at + 1
    }

    #[inline(always)]
    fn object(
        &mut self,
        mut at: usize,
        own: Option<usize>,
        depth: u8,
        visitor: &mut impl Visitor,
    ) -> Option<usize> {
        if self.json.get(at + 1) == Some(&b'}') {
            return Some(at + 2);
        }
        loop {
            let name = self.past_mark(at);
            let colon = self.string(name).filter(|colon| self.json.get(*colon) == Some(&b':'))?;
            let member = own.and_then(|own| visitor.member(own, name + 1..colon - 1));
            let start = self.past_mark(colon);
            at = self.value(start, member, depth, visitor)?;
            if let Some(member) = member {
                visitor.value(member, start..at);
            }
            match *self.json.get(at)? {
                b',' => {}
                mark => return (mark == b'}').then_some(at + 1),
            }
        }
    }

    #[inline(always)]
    fn value(
        &mut self,
        at: usize,
        own: Option<usize>,
        depth: u8,
        visitor: &mut impl Visitor,
    ) -> Option<usize> {
        match self.json.get(at)? {
            b'"' => self.string(at),
            b'{' | b'[' => {
                let end;
                (*self, end) = self.nested(at, own, depth.checked_sub(1)?, visitor)?;
                Some(end)
            }
            b'1'..=b'9' => {
                let end = digits(self.json, at);
                if self.json.get(end) == Some(&b'.') { scalar(self.json, at) } else { Some(end) }
            }
            _ => scalar(self.json, at),
        }
    }

    #[inline(never)]
    fn nested(
        mut self,
        mut at: usize,
        own: Option<usize>,
        depth: u8,
        visitor: &mut impl Visitor,
    ) -> Option<(Self, usize)> {
        if self.json[at] == b'{' {
            return self.object(at, own, depth, visitor).map(|end| (self, end));
        } else if self.json.get(at + 1) == Some(&b']') {
            return Some((self, at + 2));
        }
        loop {
            at = self.value(self.past_mark(at), None, depth, visitor)?;
            match *self.json.get(at)? {
                b',' => {}
                mark => return (mark == b']').then_some((self, at + 1)),
            }
        }
    }
}

/// A word, or a number with no exponent.
fn scalar(json: &[u8], at: usize) -> Option<usize> {
    let some_digits = |at: usize| Some(digits(json, at)).filter(|end| *end > at);
    if let Some(word) =
        [&b"true"[..], b"false", b"null"].iter().find(|it| json[at..].starts_with(it))
    {
        return Some(at + word.len());
    }
    let start = at + usize::from(json[at] == b'-');
    let point = some_digits(start).filter(|end| json[start] != b'0' || *end == start + 1)?;
    if json.get(point) == Some(&b'.') { some_digits(point + 1) } else { Some(point) }
}

#[inline(always)]
fn digits(json: &[u8], mut at: usize) -> usize {
    const ONES: u64 = u64::MAX / 0xff;
    while let Some(word) = json.get(at..).and_then(<[u8]>::first_chunk) {
        // A carry out of one byte spoils only those after the first that is no digit.
        let values = u64::from_le_bytes(*word) ^ (ONES * u64::from(b'0'));
        match (values.wrapping_add(ONES * 0x76) | values) & (ONES * 0x80) {
            0 => at += 8,
            others => return at + others.trailing_zeros() as usize / 8,
        }
    }
    at + json.iter().skip(at).take_while(|byte| byte.is_ascii_digit()).count()
}

/// A bit for each quote in the block at `at`, unless that is past the end or has a byte that a string
/// must escape.
#[inline(always)]
fn quotes_in(json: &[u8], at: usize) -> Option<u64> {
    let rest = json.get(at..).filter(|rest| !rest.is_empty())?;
    match (rest.first_chunk(), json.last_chunk()) {
        (Some(block), _) => quotes(block),
        (None, Some(last)) => Some(quotes(last)? >> (BLOCK - rest.len())),
        (None, None) => {
            let mut block = [b' '; BLOCK];
            block[..rest.len()].copy_from_slice(rest);
            quotes(&block)
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn quotes(block: &[u8; BLOCK]) -> Option<u64> {
    use std::arch::x86_64::{
        _mm_cmpeq_epi8, _mm_loadu_si128, _mm_min_epu8, _mm_movemask_epi8, _mm_or_si128,
        _mm_set1_epi8, _mm_setzero_si128,
    };
    // SAFETY: every x86-64 processor has SSE2, and each load is of 16 bytes of the block.
    unsafe {
        let (mut quotes, mut others) = (0, _mm_setzero_si128());
        for (index, part) in block.as_chunks::<16>().0.iter().enumerate() {
            let bytes = _mm_loadu_si128(part.as_ptr().cast());
            let equal = |byte: u8| _mm_cmpeq_epi8(bytes, _mm_set1_epi8(byte as i8));
            let controls = _mm_cmpeq_epi8(_mm_min_epu8(bytes, _mm_set1_epi8(0x1f)), bytes);
            others = _mm_or_si128(others, _mm_or_si128(controls, equal(b'\\')));
            quotes |= (_mm_movemask_epi8(equal(b'"')) as u64) << (16 * index);
        }
        (_mm_movemask_epi8(others) == 0).then_some(quotes)
    }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn quotes(block: &[u8; BLOCK]) -> Option<u64> {
    let is_plain =
        block.iter().fold(true, |plain, byte| plain & (*byte >= b' ') & (*byte != b'\\'));
    is_plain.then(|| block.iter().rfold(0, |quotes, byte| quotes << 1 | u64::from(*byte == b'"')))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::members;

    /// Gathers the members of the outermost object.
    impl Visitor for Vec<[Range<usize>; 2]> {
        fn member(&mut self, parent: usize, name: Range<usize>) -> Option<usize> {
            (parent == 0).then(|| self.push([name, 0..0])).map(|()| self.len())
        }

        fn value(&mut self, member: usize, value: Range<usize>) {
            self[member - 1][1] = value;
        }
    }

    fn random_json(rng: &mut fastrand::Rng, depth: u32) -> String {
        let text = |rng: &mut fastrand::Rng| {
            let len = [3, 12, 150][rng.usize(..3)];
            let chars = (0..rng.usize(..len))
                .map(|_| rng.choice("ab1 ,:{}[]é".chars().collect::<Vec<_>>()).unwrap());
            format!("\"{}\"", chars.collect::<String>())
        };
        let (count, comma) = (rng.usize(..5), [",", ", "][rng.usize(..2)]);
        match if depth == 0 { 0 } else { rng.u32(..8) + 2 * u32::from(depth > 2) } {
            0 => {
                let member = |_| format!("{}:{}", text(rng), random_json(rng, depth + 1));
                format!("{{{}}}", (0..count).map(member).collect::<Vec<_>>().join(comma))
            }
            1 => format!(
                "[{}]",
                (0..count).map(|_| random_json(rng, depth + 1)).collect::<Vec<_>>().join(comma)
            ),
            2 => ["true", "false", "null", "0", "-0.50"][rng.usize(..5)].into(),
            3 | 4 => (rng.i64(..) >> rng.u32(..64)).to_string(),
            _ => text(rng),
        }
    }

    #[test]
    fn finds_every_member_and_passes_nothing_that_is_not_json() {
        let mut rng = fastrand::Rng::with_seed(6);
        for round in 0..60_000 {
            let mut json = random_json(&mut rng, 0).into_bytes();
            let at = rng.usize(..json.len());
            match round % 3 {
                0 => {}
                1 => json[at] = rng.choice(*b"\"\\\n ,:{}[]0.-e/9").unwrap(),
                _ => drop(json.drain(at..at + 1)),
            }
            let (mut found, text) = (Vec::new(), String::from_utf8_lossy(&json).into_owned());
            if !walk(text.as_bytes(), &mut found) {
                assert_ne!(round % 3, 0, "{text}");
                continue;
            }
            assert!(serde_json::from_str::<serde::de::IgnoredAny>(&text).is_ok(), "{text}");
            let json = text.as_bytes();
            let found = found
                .into_iter()
                .map(|[name, value]| (&json[name.start - 1..=name.end], &json[value]));
            assert!(found.eq(members(json)), "{text}");
        }
    }
}
