//! Every link in the manual leads to a file that exists, and to a heading that the file has.

use std::fs;
use std::path::{Path, PathBuf};

/// The README, the changelog and every page under `docs`.
fn pages(root: &Path) -> Vec<PathBuf> {
    let mut pages = vec![root.join("README.md"), root.join("CHANGELOG.md")];
    let mut folders = vec![root.join("docs")];
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).unwrap() {
            let path = entry.unwrap().path();
            if path.is_dir() {
                folders.push(path);
            } else if path.extension().is_some_and(|extension| extension == "md") {
                pages.push(path);
            }
        }
    }
    pages
}

/// A page without its fenced code, in which `#` starts no heading.
fn prose(page: &Path) -> String {
    fs::read_to_string(page).unwrap().split("```").step_by(2).collect()
}

/// The destinations of Markdown links and of HTML images.
fn links(text: &str) -> Vec<&str> {
    let mut links = Vec::new();
    for (start, end) in [("](", ')'), ("src=\"", '"')] {
        links.extend(text.split(start).skip(1).filter_map(|rest| rest.split(end).next()));
    }
    links
}

/// The anchor that GitHub gives to a heading.
fn anchor(heading: &str) -> String {
    let title = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
    title.chars().filter(|&letter| letter.is_alphanumeric() || "-_".contains(letter)).collect()
}

fn is_broken(page: &Path, link: &str) -> bool {
    let (path, wanted) = link.split_once('#').unwrap_or((link, ""));
    let file = if path.is_empty() { page.to_owned() } else { page.parent().unwrap().join(path) };
    let is_wanted = |line: &str| line.starts_with('#') && anchor(line) == wanted;
    !file.exists() || (!wanted.is_empty() && !prose(&file).lines().any(is_wanted))
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..").canonicalize().unwrap()
}

#[test]
fn no_link_is_broken() {
    let mut broken = Vec::new();
    for page in pages(&root()) {
        for link in links(&prose(&page)) {
            if !link.contains("://") && is_broken(&page, link) {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert!(broken.is_empty(), "broken links:\n{}", broken.join("\n"));
}

#[test]
fn a_missing_page_or_heading_is_noticed() {
    let readme = root().join("README.md");
    assert_eq!(links("[a](b.md#c) <img src=\"d.png\">"), ["b.md#c", "d.png"]);
    assert!(!is_broken(&readme, "#manual"));
    assert!(is_broken(&readme, "#no-such-heading"));
    assert!(is_broken(&readme, "docs/no-such-page.md"));
}
