//! Finds the assignments of enums, and has each logged.

use proc_macro2::{Delimiter, TokenStream, TokenTree};
use rustc_hash::FxHashSet;
use statewalk_model::states::record::{Fact, Record};
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{
    Block, Expr, ExprAssign, ExprCall, ImplItemFn, ItemFn, ItemImpl, ItemMod, Local, Macro, Pat,
    PatType, Signature, Type, UnOp,
};

use super::rewrite::Insertions;
use super::sources::{Source, is_for_tests};
use super::support;
use super::types::{Guess, Types};

/// Returns how many it has found in `source`.
pub(super) fn instrument(
    source: &Source,
    types: &mut Types,
    insertions: &mut Insertions,
    record: &mut Record,
) -> usize {
    let mut finder = Finder {
        source,
        types,
        insertions,
        record,
        module: source.module.clone(),
        function: None,
        deferred: FxHashSet::default(),
        found: 0,
    };
    finder.visit_file(&source.tree);
    finder.found
}

struct Finder<'a> {
    source: &'a Source,
    types: &'a mut Types,
    insertions: &'a mut Insertions,
    record: &'a mut Record,
    module: String,
    /// The function that is being read, unless that may run in the compiler.
    function: Option<String>,
    /// The variables that are declared with no value and no `mut`, whose `=` is their initializer.
    deferred: FxHashSet<String>,
    found: usize,
}

impl Finder<'_> {
    fn in_function(&mut self, signature: &Signature, body: &Block) {
        let owner = self.types.own.as_ref().map(|it| format!("{it}::")).unwrap_or_default();
        let name = format!("{}::{owner}{}", self.module, signature.ident);
        let function =
            std::mem::replace(&mut self.function, signature.constness.is_none().then_some(name));
        let outer = (std::mem::take(&mut self.types.locals), std::mem::take(&mut self.deferred));
        self.visit_signature(signature);
        self.visit_block(body);
        (self.function, (self.types.locals, self.deferred)) = (function, outer);
    }

    /// Notes that `node` assigns what `guess` says. Returns whether it is to be logged.
    fn note(&mut self, node: &impl Spanned, guess: Option<Guess>) -> bool {
        let Some((guess, function)) = guess.zip(self.function.as_ref()) else { return false };
        let (file, line) =
            (self.source.path.display().to_string(), node.span().start().line as u32);
        for path in self.types.paths(&guess.name, &self.module) {
            self.record.add(&path, Fact::Site(file.clone(), line, function.clone()));
        }
        self.found += 1;
        true
    }

    /// The text of `place`, if naming it a second time has no effect and takes no new line.
    fn repeatable(&self, place: &Expr) -> Option<&str> {
        Some(&self.source.text[self.source.range(place)])
            .filter(|text| is_pure(place) && !text.contains('\n'))
    }

    /// Macros such as `select!` hold ordinary blocks, which the parser has left as tokens.
    fn visit_blocks_in(&mut self, tokens: TokenStream) {
        for token in tokens {
            let TokenTree::Group(group) = &token else { continue };
            let is_block = group.delimiter() == Delimiter::Brace;
            match is_block.then(|| syn::parse2::<Block>(token.clone().into())) {
                Some(Ok(block)) => self.visit_block(&block),
                _ => self.visit_blocks_in(group.stream()),
            }
        }
    }
}

fn is_pure(place: &Expr) -> bool {
    match place {
        Expr::Path(_) | Expr::Lit(_) => true,
        Expr::Field(it) => is_pure(&it.base),
        Expr::Paren(it) => is_pure(&it.expr),
        Expr::Cast(it) => is_pure(&it.expr),
        Expr::Unary(it) => matches!(it.op, UnOp::Deref(_)) && is_pure(&it.expr),
        Expr::Index(it) => is_pure(&it.expr) && is_pure(&it.index),
        _ => false,
    }
}

fn variable(pattern: &Pat) -> Option<&syn::PatIdent> {
    match pattern {
        Pat::Ident(it) => Some(it),
        Pat::Type(it) => variable(&it.pat),
        _ => None,
    }
}

impl<'tree> Visit<'tree> for Finder<'_> {
    fn visit_item_mod(&mut self, item: &'tree ItemMod) {
        if !is_for_tests(&item.attrs) {
            let inner = format!("{}::{}", self.module, item.ident);
            let outer = std::mem::replace(&mut self.module, inner);
            visit::visit_item_mod(self, item);
            self.module = outer;
        }
    }

    fn visit_item_impl(&mut self, item: &'tree ItemImpl) {
        let name = match &*item.self_ty {
            Type::Path(it) => it.path.segments.last().map(|it| it.ident.to_string()),
            _ => None,
        };
        let outer = std::mem::replace(&mut self.types.own, name);
        visit::visit_item_impl(self, item);
        self.types.own = outer;
    }

    fn visit_item_fn(&mut self, item: &'tree ItemFn) {
        self.in_function(&item.sig, &item.block);
    }

    fn visit_impl_item_fn(&mut self, item: &'tree ImplItemFn) {
        self.in_function(&item.sig, &item.block);
    }

    fn visit_trait_item_fn(&mut self, item: &'tree syn::TraitItemFn) {
        item.default.iter().for_each(|body| self.in_function(&item.sig, body));
    }

    fn visit_item_const(&mut self, _: &'tree syn::ItemConst) {}

    fn visit_item_static(&mut self, _: &'tree syn::ItemStatic) {}

    fn visit_expr_const(&mut self, _: &'tree syn::ExprConst) {}

    fn visit_macro(&mut self, call: &'tree Macro) {
        if self.function.is_some() && !call.path.is_ident("macro_rules") {
            self.visit_blocks_in(call.tokens.clone());
        }
    }

    fn visit_pat_type(&mut self, typed: &'tree PatType) {
        let guess = self.types.of_type(&typed.ty);
        self.types.locals.extend(variable(&typed.pat).map(|it| (it.ident.to_string(), guess)));
    }

    fn visit_local(&mut self, local: &'tree Local) {
        local.init.iter().for_each(|init| self.visit_local_init(init));
        let Some(declared) = variable(&local.pat) else { return };
        let guess = match &local.pat {
            Pat::Type(typed) => self.types.of_type(&typed.ty),
            _ => local.init.as_ref().and_then(|init| self.types.of(&init.expr)),
        };
        self.types.locals.insert(declared.ident.to_string(), guess);
        if local.init.is_none() && declared.mutability.is_none() {
            self.deferred.insert(declared.ident.to_string());
        }
    }

    fn visit_expr_assign(&mut self, it: &'tree ExprAssign) {
        visit::visit_expr_assign(self, it);
        let is_place = match &*it.left {
            Expr::Path(left) => {
                left.path.get_ident().is_none_or(|name| !self.deferred.contains(&name.to_string()))
            }
            left => {
                matches!(left, Expr::Field(_) | Expr::Index(_) | Expr::Unary(_) | Expr::Paren(_))
            }
        };
        let mut guesses = [&it.right, &it.left].into_iter().filter_map(|side| self.types.of(side));
        let guess = guesses.find(|it| !it.is_inside).filter(|_| is_place);
        if !self.note(it, guess) {
            return;
        }
        // The right side may move the old value out, so the place cannot be borrowed beforehand.
        let log = self.repeatable(&it.left).map(support::log);
        if log.is_none() {
            self.insertions.around(self.source.range(&it.left), support::afterwards());
        }
        self.insertions.around(
            self.source.range(it),
            ["{ ".into(), format!("; {} }}", log.unwrap_or_default())],
        );
    }

    fn visit_expr_call(&mut self, call: &'tree ExprCall) {
        visit::visit_expr_call(self, call);
        let (Expr::Path(function), Some(first)) = (&*call.func, call.args.first()) else { return };
        let names: Vec<_> = function.path.segments.iter().map(|it| it.ident.to_string()).collect();
        if !matches!(&names[..], [.., module, name] if module == "mem" && ["replace", "take", "swap"].contains(&name.as_str()))
        {
            return;
        }
        let place = match first {
            Expr::Reference(it) => self.repeatable(&it.expr).map(str::to_owned),
            other => self.repeatable(other).map(|text| format!("*{text}")),
        };
        let guess = match first {
            Expr::Reference(it) => self.types.of(&it.expr).filter(|it| !it.is_inside),
            other => self.types.of(other),
        };
        if let Some(place) = place
            && self.note(call, guess)
        {
            let closing = format!("; {} __statewalk_old }})", support::log(&place));
            self.insertions
                .around(self.source.range(call), ["({ let __statewalk_old = ".into(), closing]);
        }
    }
}
