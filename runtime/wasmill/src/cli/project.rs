//! `wasmill new` and `wasmill build`.

use std::path::{Path, PathBuf};
use std::time::Duration;

use clap::Args;
use wasmill_project::{Language, MODULE};
use wasmill_sandbox::{Limits, Loader};

use crate::Error;

#[derive(Args)]
pub struct NewArgs {
    /// A folder that is empty, or does not exist yet.
    dir: PathBuf,
    #[arg(long, help = format!("One of {}", Language::ALL.map(Language::name).join(", ")))]
    lang: Language,
}

#[derive(Args)]
pub struct BuildArgs {
    /// The project's folder.
    dir: Option<PathBuf>,
    /// Where to write the module, in place of DIR/module.wasm.
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn new(NewArgs { dir, lang }: NewArgs) -> anyhow::Result<String> {
    wasmill_project::create(&dir, lang).map_err(blame)?;
    Ok(format!(
        "wrote a word count in {lang}; its functions are in {}. Next:\n\n  \
           cd {}\n  \
           wasmill build\n  \
           wasmill test\n  \
           echo 'to be or not to be' | wasmill run job.toml\n",
        dir.join(lang.source()).display(),
        shell_word(&dir),
    ))
}

pub fn build(BuildArgs { dir, output }: BuildArgs, loader: &Loader) -> anyhow::Result<String> {
    let output = output.unwrap_or_else(|| dir.clone().unwrap_or_default().join(MODULE));
    let (dir, cache) = (dir.unwrap_or_else(|| ".".into()), crate::module::cache_dir());
    wasmill_project::build(&dir, &output, cache.as_deref()).map_err(blame)?;
    // This checks the module, and leaves it in the compile cache for its first run. The module is
    // the user's own, so a slow machine may take its time.
    let mut limits = Limits::default();
    limits.compile_timeout = Duration::from_secs(3600);
    let module = crate::module::load(loader, &output, limits).map_err(Error::invalid)?;
    let size = module.wasm().len().div_ceil(1024);
    let functions = super::inspect::functions(module.manifest());
    let lines = [format!("built {} ({size} KiB)", output.display())].into_iter().chain(functions);
    Ok(lines.map(|line| line + "\n").collect())
}

/// Gives a wrong call or project its own exit status.
fn blame(error: wasmill_project::Error) -> anyhow::Error {
    match error {
        wasmill_project::Error::Invalid(message) => Error::invalid(message).into(),
        error => error.into(),
    }
}

/// The path as a user would type it after `cd`.
fn shell_word(path: &Path) -> String {
    let text = path.to_string_lossy();
    let dot = if text.starts_with('-') { "./" } else { "" };
    if text.chars().all(|c| c.is_alphanumeric() || "/._-".contains(c)) {
        format!("{dot}{text}")
    } else {
        format!("'{dot}{}'", text.replace('\'', r"'\''"))
    }
}
