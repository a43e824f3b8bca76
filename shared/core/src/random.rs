//! The one source of randomness: the thread's cryptographic generator, which the system seeds.
//!
//! The feature `seeded` lets a simulation put a seeded generator in its place on one thread. Only a dev-dependency
//! turns it on, so a released binary has no such switch.

use rand::distr::uniform::{SampleRange, SampleUniform};
use rand::distr::{Distribution, StandardUniform};
use rand::{Rng, RngExt};

#[cfg(feature = "seeded")]
thread_local! {
    static SEEDED: std::cell::RefCell<Option<rand::rngs::StdRng>> = const { std::cell::RefCell::new(None) };
}

/// From here on, all that this thread draws follows from `seed`.
#[cfg(feature = "seeded")]
pub fn seed_this_thread(seed: u64) {
    SEEDED.set(Some(rand::SeedableRng::seed_from_u64(seed)));
}

pub fn any<T>() -> T
where
    StandardUniform: Distribution<T>,
{
    draw(|generator| generator.random())
}

pub fn within<T: SampleUniform>(range: impl SampleRange<T>) -> T {
    draw(|generator| generator.random_range(range))
}

pub fn one_in(count: u32) -> bool {
    within(0..count) == 0
}

#[expect(clippy::disallowed_methods, reason = "this is the one place that may")]
fn draw<T>(take: impl FnOnce(&mut dyn Rng) -> T) -> T {
    #[cfg(feature = "seeded")]
    if SEEDED.with_borrow(Option::is_some) {
        return SEEDED.with_borrow_mut(|seeded| take(seeded.as_mut().expect("it was there just now")));
    }
    take(&mut rand::rng())
}
