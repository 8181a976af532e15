//! The guest languages, and how a project shows which one it is in.

use std::fmt;
use std::path::Path;
use std::str::FromStr;

use Language::{AssemblyScript, C, Go, Java, JavaScript, Kotlin, Python, Rust, TypeScript, Zig};

use crate::Error;

/// A language that has an SDK.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the names say it all")]
pub enum Language {
    Rust,
    /// Its projects build C++ files too.
    C,
    Zig,
    Go,
    AssemblyScript,
    Python,
    JavaScript,
    TypeScript,
    Java,
    Kotlin,
}

struct Facts {
    /// Its name for `--lang`.
    name: &'static str,
    /// The file that makes a folder a project in this language.
    marker: &'static str,
    /// A new project's file with the functions.
    source: &'static str,
}

impl Language {
    /// Every language.
    pub const ALL: [Language; 10] =
        [Rust, C, Zig, Go, AssemblyScript, Python, JavaScript, TypeScript, Java, Kotlin];

    fn facts(self) -> Facts {
        let (name, marker, source) = match self {
            Rust => ("rust", "Cargo.toml", "src/lib.rs"),
            C => ("c", "sdk/wasmill.h", "src/wordcount.c"),
            Zig => ("zig", "build.args", "src/main.zig"),
            Go => ("go", "go.mod", "main.go"),
            AssemblyScript => ("assemblyscript", "asconfig.json", "assembly/index.ts"),
            Python => ("python", "functions.py", "functions.py"),
            JavaScript => ("js", "package.json", "src/index.js"),
            TypeScript => ("ts", "package.json", "src/index.ts"),
            Java => ("java", "pom.xml", "src/main/java/wordcount/WordCount.java"),
            Kotlin => ("kotlin", "sdk/java/pom.xml", "src/main/kotlin/WordCount.kt"),
        };
        Facts { name, marker, source }
    }

    /// The language whose template and toolchain it uses.
    pub(crate) fn base(self) -> Language {
        if self == TypeScript { JavaScript } else { self }
    }

    /// Its name for `--lang`.
    pub fn name(self) -> &'static str {
        self.facts().name
    }

    /// The file of a new project that has its functions.
    pub fn source(self) -> &'static str {
        self.facts().source
    }

    /// The language of the project in `dir`.
    pub(crate) fn of(dir: &Path) -> Result<Language, Error> {
        let bases: Vec<_> = Language::ALL.into_iter().filter(|it| it.base() == *it).collect();
        let mut found = bases.clone();
        found.retain(|it| dir.join(it.facts().marker).is_file());
        let markers = |languages: &[Language]| {
            let marker = |it: &Language| format!("{} ({it})", it.facts().marker);
            languages.iter().map(marker).collect::<Vec<_>>().join(", ")
        };
        match found[..] {
            [language] | [language @ AssemblyScript, JavaScript] | [Java, language @ Kotlin] => {
                Ok(language)
            }
            [] => Err(Error::Invalid(format!(
                "{} is no project: it has none of {}\nhelp: `wasmill new DIR --lang LANG` makes one",
                dir.display(),
                markers(&bases)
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
        fmt::Debug::fmt(self, f)
    }
}

impl FromStr for Language {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        let found = Language::ALL.into_iter().find(|it| it.name() == name);
        found.ok_or_else(|| {
            format!("expected one of {}", Language::ALL.map(Language::name).join(", "))
        })
    }
}
