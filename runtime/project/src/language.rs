//! The guest languages, and how a project shows which one it is in.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use crate::Error;

/// A language that has an SDK.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Language {
    Rust,
    C,
    Go,
}

struct Facts {
    /// The template's folder, and then the other names that `--lang` takes.
    names: &'static [&'static str],
    title: &'static str,
    /// The file that makes a folder a project in this language.
    marker: &'static str,
    /// The template's file with the functions.
    source: &'static str,
}

impl Language {
    /// Every language.
    pub const ALL: [Language; 3] = [Language::Rust, Language::C, Language::Go];

    fn facts(self) -> Facts {
        let (names, title, marker, source): (&[_], _, _, _) = match self {
            Language::Rust => (&["rust", "rs"], "Rust", "Cargo.toml", "src/lib.rs"),
            Language::C => (&["c"], "C", "sdk/wasmill.h", "src/wordcount.c"),
            Language::Go => (&["go", "golang"], "Go", "go.mod", "main.go"),
        };
        Facts { names, title, marker, source }
    }

    /// Its name for `--lang`.
    pub fn name(self) -> &'static str {
        self.facts().names[0]
    }

    /// The file of a new project that has its functions.
    pub fn source(self) -> &'static str {
        self.facts().source
    }

    /// The language of the project in `dir`.
    pub(crate) fn of(dir: &Path) -> Result<Language, Error> {
        let found: Vec<_> =
            Language::ALL.into_iter().filter(|it| dir.join(it.facts().marker).is_file()).collect();
        let markers = |languages: &[Language]| {
            let marker = |it: &Language| format!("{} ({it})", it.facts().marker);
            languages.iter().map(marker).collect::<Vec<_>>().join(", ")
        };
        match found[..] {
            [language] => Ok(language),
            [] => Err(Error::Invalid(format!(
                "{} is no project: it has none of {}\nhelp: `wasmill new DIR --lang LANG` makes one",
                dir.display(),
                markers(&Language::ALL)
            ))),
            _ => Err(Error::Invalid(format!(
                "{} has the files of several languages: {}\nhelp: give each module its own folder",
                dir.display(),
                markers(&found)
            ))),
        }
    }
}

impl fmt::Display for Language {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.facts().title)
    }
}

impl FromStr for Language {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let name = name.to_lowercase();
        let found = Language::ALL.into_iter().find(|it| it.facts().names.contains(&&*name));
        found.ok_or_else(|| {
            format!("expected one of {}", Language::ALL.map(Language::name).join(", "))
        })
    }
}
