//! The user's dictionary, and the one that is learnt from comparisons.

use rustc_hash::FxHashSet;

use crate::random::Random;
use crate::tuning::LEARNT_TOKENS;

struct Token {
    bytes: Vec<u8>,
    /// How many known failures it was part of.
    strikes: usize,
}

pub struct Tokens {
    /// The given tokens, then the learnt ones.
    all: Vec<Token>,
    given: usize,
    present: FxHashSet<Vec<u8>>,
    enabled: bool,
    last_drawn: Option<usize>,
}

impl Tokens {
    pub fn new(mut given: Vec<Vec<u8>>, enabled: bool) -> Self {
        given.retain(|token| enabled && !token.is_empty());
        let present = given.iter().cloned().collect();
        let all: Vec<_> = given.into_iter().map(|bytes| Token { bytes, strikes: 0 }).collect();
        Self { given: all.len(), all, present, enabled, last_drawn: None }
    }

    pub fn learn(&mut self, bytes: &[u8], random: &mut Random) {
        if !self.enabled || bytes.len() < 2 || self.present.contains(bytes) {
            return;
        }
        if self.all.len() == self.given + LEARNT_TOKENS {
            let evicted = self.all.swap_remove(self.given + random.below(LEARNT_TOKENS));
            self.present.remove(&evicted.bytes);
        }
        self.present.insert(bytes.to_vec());
        self.all.push(Token { bytes: bytes.to_vec(), strikes: 0 });
    }

    /// A token. The given ones get half the draws, however many were learnt.
    pub fn draw(&mut self, random: &mut Random) -> Option<&[u8]> {
        let among = if self.given > 0 && random.coin() { self.given } else { self.all.len() };
        let index = random.below(among);
        let token = self.all.get(index).filter(|token| random.below(token.strikes + 1) == 0)?;
        self.last_drawn = Some(index);
        Some(&token.bytes)
    }

    /// Starts a run that has drawn no token yet.
    pub fn begin(&mut self) {
        self.last_drawn = None;
    }

    /// Draws this run's last token less often: it may be the keyword of a known failure.
    pub fn blame(&mut self) {
        if let Some(index) = self.last_drawn.take() {
            self.all[index].strikes += 1;
        }
    }
}
