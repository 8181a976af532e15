//! Each link within the manual leads to a file, and to a heading in it.

use std::fs;
use std::path::{Path, PathBuf};

use wasmill_tests::repo;

fn pages(path: &Path) -> Vec<PathBuf> {
    match fs::read_dir(path) {
        Ok(entries) => entries.flat_map(|entry| pages(&entry.unwrap().path())).collect(),
        Err(_) => {
            path.extension().filter(|it| *it == "md").map(|_| path.into()).into_iter().collect()
        }
    }
}

/// The page without its blocks of code.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

/// As GitHub makes them.
fn anchors(page: &Path) -> Vec<String> {
    let anchor = |line: &str| {
        let words = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.chars().filter(|c| c.is_alphanumeric() || "-_".contains(*c)).collect()
    };
    prose(page).lines().filter(|line| line.starts_with('#')).map(anchor).collect()
}

#[test]
fn no_link_is_broken() {
    let roots = ["docs", "README.md", "CHANGELOG.md", "examples-wasm/README.md"];
    let (mut links, mut broken) = (0, Vec::new());
    for page in roots.into_iter().flat_map(|root| pages(&repo(root))) {
        let text = prose(&page);
        let targets = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in targets.filter(|link| !link.contains("://")) {
            let (path, anchor) = link.split_once('#').unwrap_or((link, ""));
            let file = if path.is_empty() { page.clone() } else { page.with_file_name(path) };
            if !file.exists()
                || !(anchor.is_empty() || anchors(&file).iter().any(|it| it == anchor))
            {
                broken.push(format!("{}: {link}", page.display()));
            }
            links += 1;
        }
    }
    assert!(links > 100 && broken.is_empty(), "of {links} links: {broken:#?}");
}
