//! Random numbers, from a generator that LibAFL's mutators can use too.

use libafl::state::{HasMaxSize, HasRand};
use libafl_bolts::rands::{Rand, StdRand};

/// The one source of randomness in a search.
pub struct Random {
    rand: StdRand,
    /// LibAFL's mutators look for the size limit beside the generator.
    max_size: usize,
}

impl Random {
    pub fn new(seed: u64) -> Self {
        Self { rand: StdRand::with_seed(seed), max_size: 0 }
    }

    /// A number below `bound`, or 0 if there is none.
    pub fn below(&mut self, bound: usize) -> usize {
        self.rand.below_or_zero(bound)
    }

    /// A number from 1 to `most`, with each order of magnitude as likely as the next.
    pub fn size(&mut self, most: usize) -> usize {
        let bits = self.below(most.max(1).ilog2() as usize + 2);
        1 + self.below(most.min(1 << bits))
    }

    pub fn chance(&mut self, percent: usize) -> bool {
        self.below(100) < percent
    }

    /// A choice between two things when nothing speaks for either.
    pub fn coin(&mut self) -> bool {
        self.chance(50)
    }

    pub fn pick<'a, T>(&mut self, items: &'a [T]) -> Option<&'a T> {
        items.get(self.below(items.len()))
    }

    /// One of `choices`, each as likely as its weight.
    pub fn weighted<T: Copy>(&mut self, choices: &[(usize, T)]) -> T {
        let mut draw = self.below(choices.iter().map(|(weight, _)| weight).sum());
        for &(weight, choice) in choices {
            if draw < weight {
                return choice;
            }
            draw -= weight;
        }
        choices[0].1
    }
}

impl HasRand for Random {
    type Rand = StdRand;

    fn rand(&self) -> &StdRand {
        &self.rand
    }

    fn rand_mut(&mut self) -> &mut StdRand {
        &mut self.rand
    }
}

impl HasMaxSize for Random {
    fn max_size(&self) -> usize {
        self.max_size
    }

    fn set_max_size(&mut self, max_size: usize) {
        self.max_size = max_size;
    }
}

/// Declares an enum whose variants are written `Variant = weight`, with `draw()`.
macro_rules! weighted_enum {
    ($(#[$doc:meta])* enum $type:ident { $($(#[$own:meta])* $variant:ident = $weight:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy)]
        enum $type {
            $($(#[$own])* $variant,)*
        }

        impl $type {
            fn draw(random: &mut $crate::random::Random) -> Self {
                random.weighted(&[$(($weight, Self::$variant)),*])
            }
        }
    };
}

pub(crate) use weighted_enum;
