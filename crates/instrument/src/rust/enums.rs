//! Finds a crate's enums, and gives each the method that logs it.

use quote::ToTokens;
use statewalk_model::states::key;
use statewalk_model::states::record::{Fact, Record};
use syn::ext::IdentExt;
use syn::visit::{self, Visit};
use syn::{Attribute, Expr, ExprLit, ItemEnum, ItemFn, ItemMod, Lit};

use super::rewrite::Insertions;
use super::sources::{Source, is_for_tests};
use super::support;

/// Returns the paths of the enums in `source`. Each is the name of a state variable.
pub(super) fn instrument(
    source: &Source,
    insertions: &mut Insertions,
    record: &mut Record,
) -> Vec<String> {
    let mut finder = Finder {
        source,
        insertions,
        record,
        scope: vec![source.module.clone()],
        found: Vec::new(),
    };
    finder.visit_file(&source.tree);
    finder.found
}

struct Finder<'a> {
    source: &'a Source,
    insertions: &'a mut Insertions,
    record: &'a mut Record,
    scope: Vec<String>,
    found: Vec<String>,
}

impl<'tree> Visit<'tree> for Finder<'_> {
    fn visit_item_mod(&mut self, item: &'tree ItemMod) {
        if !is_for_tests(&item.attrs) {
            self.scope.push(item.ident.unraw().to_string());
            visit::visit_item_mod(self, item);
            self.scope.pop();
        }
    }

    fn visit_item_fn(&mut self, item: &'tree ItemFn) {
        self.scope.push(item.sig.ident.unraw().to_string());
        visit::visit_item_fn(self, item);
        self.scope.pop();
    }

    fn visit_item_enum(&mut self, item: &'tree ItemEnum) {
        let path = format!("{}::{}", self.scope.join("::"), item.ident.unraw());
        // Of two that `cfg` chooses between, the names of the variants could be the other's.
        if item.variants.len() < 2 || self.found.contains(&path) {
            return;
        }
        let (numbers, subject) = (discriminants(item), format!("enum {path}"));
        let mut arms = String::new();
        for (index, variant) in item.variants.iter().enumerate() {
            let number = numbers.as_ref().map_or(index as i64, |all| all[index]);
            arms += &format!(
                "{} Self::{} {{ .. }} => {number}, ",
                conditions(&variant.attrs),
                variant.ident
            );
            self.record.add(
                &subject,
                Fact::Member(index as u32, number, variant.ident.unraw().to_string()),
            );
        }
        self.record.add(&subject, Fact::Called(item.ident.unraw().to_string()));
        self.record.add(&path, Fact::Holds(subject));
        if numbers.is_some() {
            self.record.add(&path, Fact::Placed);
        }
        let (parameters, arguments, bounds) = item.generics.split_for_impl();
        let head = quote::quote!(impl #parameters).to_string();
        let (name, rest) = (&item.ident, quote::quote!(#arguments #bounds));
        let method = support::method(key(&path), &arms, numbers.is_some());
        let text = format!(" {} {head} {name} {rest} {{ {method} }}", conditions(&item.attrs));
        self.insertions.after(self.source.range(item), text);
        self.found.push(path);
    }
}

/// The `cfg` attributes, on one line.
fn conditions(attributes: &[Attribute]) -> String {
    let conditions = attributes.iter().filter(|it| it.path().is_ident("cfg"));
    conditions.map(|it| it.to_token_stream().to_string()).collect()
}

/// The number that each variant is in memory, if the enum is no more than such a number. Only then
/// can statewalk read it there, or give it another value in an experiment.
fn discriminants(item: &ItemEnum) -> Option<Vec<i64>> {
    let is_wide = |it: &Attribute| {
        let words = it.to_token_stream().to_string();
        it.path().is_ident("repr") && ["align", "128"].iter().any(|word| words.contains(word))
    };
    let mut next = 0_i64;
    let numbers = item.variants.iter().map(|variant| {
        let number = match &variant.discriminant {
            _ if !variant.fields.is_empty() || !conditions(&variant.attrs).is_empty() => {
                return None;
            }
            Some((_, Expr::Lit(ExprLit { lit: Lit::Int(it), .. }))) => it.base10_parse().ok()?,
            Some(_) => return None,
            None => next,
        };
        next = number.checked_add(1)?;
        Some(number)
    });
    numbers.collect::<Option<_>>().filter(|_| !item.attrs.iter().any(is_wide))
}
