//! Reads and parses the files of a crate, by following its `mod` items.

use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{Attribute, Expr, ExprLit, Item, Lit, Meta};

pub(super) struct Source {
    /// As rustc names it in messages.
    pub path: PathBuf,
    /// With no link and no `..` in it.
    pub real: PathBuf,
    /// The path of its module, which starts with the crate's name.
    pub module: String,
    pub text: String,
    pub tree: syn::File,
}

impl Source {
    /// Where a node of the tree is in the text.
    pub fn range(&self, node: &impl Spanned) -> Range<usize> {
        // The parser is not given a byte order mark, or a first line that starts with `#!`.
        let mark = self.text.len() - self.text.strip_prefix('\u{feff}').unwrap_or(&self.text).len();
        let skipped = mark + self.tree.shebang.as_ref().map_or(0, String::len);
        let Range { start, end } = node.span().byte_range();
        skipped + start..skipped + end
    }
}

/// The crate's root, and then the files that it leads to. One that is missing or does not parse is
/// left out with all below it, since `cfg` may leave it out of the build too.
pub(super) fn read(root: &Path, name: &str) -> Vec<Source> {
    let mut sources = Vec::new();
    add(&mut sources, root, name.into(), None);
    sources
}

/// `folder` holds the files of its modules, if that is not the file's own folder.
fn add(sources: &mut Vec<Source>, path: &Path, module: String, folder: Option<PathBuf>) {
    let (Ok(real), Ok(text)) = (path.canonicalize(), fs::read_to_string(path)) else { return };
    if sources.iter().any(|it| it.real == real) {
        return;
    }
    let Ok(tree) = syn::parse_file(&text) else { return };
    let (own, mut children) = (path.parent().unwrap_or(Path::new("")), Vec::new());
    declared(&tree.items, &module, [folder.as_deref().unwrap_or(own), own], &mut children);
    sources.push(Source { path: path.into(), real, module, text, tree });
    for (path, module, folder) in children {
        add(sources, &path, module, folder);
    }
}

/// `folder` holds the modules among `items`, and a `#[path]` starts from `base`.
fn declared(
    items: &[Item],
    parent: &str,
    [folder, base]: [&Path; 2],
    found: &mut Vec<(PathBuf, String, Option<PathBuf>)>,
) {
    for item in items {
        let Item::Mod(item) = item else { continue };
        let name = item.ident.unraw().to_string();
        let (module, own) = (format!("{parent}::{name}"), folder.join(&name));
        match (&item.content, given_path(&item.attrs).map(|path| base.join(path))) {
            _ if is_for_tests(&item.attrs) => {}
            (Some((_, items)), path) => {
                declared(items, &module, [&path.unwrap_or(own); 2].map(|it| it.as_path()), found)
            }
            (None, Some(path)) => found.push((path, module, None)),
            (None, None) if own.join("mod.rs").exists() => {
                found.push((own.join("mod.rs"), module, None))
            }
            (None, None) => found.push((own.with_extension("rs"), module, Some(own))),
        }
    }
}

fn given_path(attributes: &[Attribute]) -> Option<String> {
    match &attributes.iter().find(|it| it.path().is_ident("path"))?.meta {
        Meta::NameValue(pair) => match &pair.value {
            Expr::Lit(ExprLit { lit: Lit::Str(path), .. }) => Some(path.value()),
            _ => None,
        },
        _ => None,
    }
}

pub(super) fn is_for_tests(attributes: &[Attribute]) -> bool {
    let mut conditions = attributes.iter().filter(|it| it.path().is_ident("cfg"));
    conditions.any(|it| it.parse_args::<syn::Ident>().is_ok_and(|word| word == "test"))
}
