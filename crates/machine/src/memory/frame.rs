//! The saved contents of one page.

use std::cell::Cell;
use std::rc::Rc;

use super::PAGE;

/// A page, aligned for vector loads.
#[repr(C, align(64))]
pub(super) struct Page(pub [u8; PAGE as usize]);

pub(super) static ZEROS: Page = Page([0; PAGE as usize]);

thread_local! {
    static FRAMES: Cell<u64> = const { Cell::new(0) };
}

/// The bytes held by all address spaces together. A page that several share counts once.
pub fn saved_bytes() -> u64 {
    FRAMES.get() * PAGE
}

struct Counted(Page);

impl Drop for Counted {
    fn drop(&mut self) {
        FRAMES.set(FRAMES.get() - 1);
    }
}

/// Contents that never change, shared by every address space that has them.
#[derive(Clone)]
pub(super) struct Frame(Rc<Counted>);

impl Frame {
    pub fn new(page: &Page) -> Self {
        FRAMES.set(FRAMES.get() + 1);
        Self(Rc::new(Counted(Page(page.0))))
    }

    pub fn page(&self) -> &Page {
        &self.0.0
    }

    pub fn is(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }
}
