//! `wasmill apply`.

use std::path::absolute;

use anyhow::{Result, bail};
use wasmill_sandbox::escape_controls;

use super::args::ApplyArgs;
use super::control::{Request, Response, client};
use super::print;

pub fn apply(ApplyArgs { job, file, drop_state, dry_run }: ApplyArgs) -> Result<()> {
    let (path, parallelism) = (absolute(file.file)?, file.parallelism.map(usize::from));
    let request = Request::Apply { path, parallelism, drop_state, dry_run };
    let (Response::Changes(changes), mut rest) = client::ask(&job, &request)? else {
        bail!("the job did not say what would change");
    };
    print(&changes.iter().map(|line| format!("{}\n", escape_controls(line))).collect::<String>())?;
    client::answer(&mut rest)?;
    print(match (changes.is_empty(), dry_run) {
        (true, _) => "nothing differs\n",
        (false, true) => "nothing was changed, since this is a dry run\n",
        (false, false) => "applied\n",
    })
}
