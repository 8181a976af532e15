//! Guesses what a misspelt name was meant to be.

/// The candidate that `word` is most likely a misspelling of.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let word: String = word.to_lowercase().chars().take(64).collect();
    let distance = |candidate: &str| strsim::damerau_levenshtein(&word, &candidate.to_lowercase());
    let alike = |candidate: &&str| {
        distance(candidate) <= (word.len().max(candidate.len()) / 3).max(1)
            || (word.len().min(candidate.len()) >= 3
                && (candidate.contains(&word) || word.contains(candidate)))
    };
    candidates.into_iter().filter(alike).min_by_key(|candidate| distance(candidate))
}
