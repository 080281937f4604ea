//! Measures how much a guest has changed its memory since an earlier moment.

use std::ops::Range;

use super::frame::{Frame, ZEROS};
use super::{Memory, Space};

impl Memory {
    /// The bytes outside `ignored` that differ from `earlier`, counted up to `enough`. Both must
    /// have the same mappings where they differ.
    pub fn changed_bytes(
        &mut self,
        earlier: &Space,
        ignored: &[Range<u64>],
        enough: usize,
    ) -> usize {
        let mut count = 0;
        for (page, now) in earlier.pages.difference(&self.capture().pages) {
            let frames = [earlier.pages.get(page).cloned(), now]
                .map(|frame| frame.or_else(|| self.backing_frame(page)));
            let [before, now] =
                frames.each_ref().map(|it| &it.as_ref().map_or(&ZEROS, Frame::page).0);
            let changed = (page..).zip(before.iter().zip(now)).filter(|(_, (old, new))| old != new);
            count += changed.filter(|(at, _)| !ignored.iter().any(|it| it.contains(at))).count();
            if count >= enough {
                return enough;
            }
        }
        count
    }
}
