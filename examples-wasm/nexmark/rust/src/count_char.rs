//! The user-defined function of q14.

use serde::Deserialize;
use wasmill_udf::map;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    character: char,
}

#[map]
fn count_char(text: &str, config: &Config) -> i64 {
    let count = if config.character.is_ascii() {
        // This loop is vectorized.
        text.bytes().filter(|byte| *byte == config.character as u8).count()
    } else {
        text.matches(config.character).count()
    };
    count as i64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_whole_characters() {
        let count = |character| count_char("crème brûlée, C, cèpe", &Config { character });
        assert_eq!(['c', 'è', 'Ã', 'x'].map(count), [2, 2, 0, 0]);
    }
}
