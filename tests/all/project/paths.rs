//! A module says nothing of the machine that built it.

use std::fs;
use std::path::Path;

use wasmill_tests::repo;

#[track_caller]
pub fn assert_has_no_local_path(module: &Path) {
    let text = |path: &Path| format!("{}/", path.canonicalize().unwrap().display());
    // Those of `tempfile` and of the Python SDK. Python's own library names /tmp itself.
    let temp = text(&std::env::temp_dir());
    let mut paths = vec![text(&repo("")), format!("{temp}.tmp"), format!("{temp}wasmill-")];
    paths.extend(std::env::home_dir().filter(|home| home.parent().is_some()).map(|h| text(&h)));
    paths.extend(["registry/src/", "/rustlib/", "/ziglang/", "café"].map(str::to_owned));

    let bytes = fs::read(module).unwrap();
    let mut content = String::from_utf8_lossy(&bytes).into_owned();
    // A component's interpreter comes compiled, and names the crates on its makers' machines.
    if bytes.starts_with(b"\0asm\x0d") {
        for crates in ["/root/.cargo/", "/home/runner/"] {
            content = content.replace(crates, "").replace("registry/src/", "");
        }
    }
    for path in paths {
        if let Some(at) = content.find(&path) {
            panic!("{} has {:.150?}", module.display(), content[at..].split('\0').next());
        }
    }
}

#[test]
fn no_example_has_a_path_of_this_machine() {
    for language in ["rust", "c", "zig", "go", "assemblyscript", "python", "js", "java", "kotlin"] {
        let Ok(modules) = repo("target/wasm").join(language).read_dir() else {
            wasmill_tests::skip(format!("the {language} examples are not built"));
            continue;
        };
        modules.for_each(|module| assert_has_no_local_path(&module.unwrap().path()));
    }
}
