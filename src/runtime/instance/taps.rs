//! Lets operators watch live events. With nobody watching, a request pays one atomic load.

use std::sync::Arc;

use arc_swap::ArcSwapOption;

use crate::event::Stage;
use crate::pipeline::Item;

/// Runs on the request's thread, so it must return quickly and never wait.
pub type Tap = Arc<dyn Fn(Stage<'_>, &[Item<'_>]) + Send + Sync>;

#[derive(Default)]
pub struct Taps(ArcSwapOption<Vec<Tap>>);

impl Taps {
    pub fn add(&self, tap: &Tap) {
        self.0.rcu(|taps| Some(Arc::new(taps.iter().flat_map(|taps| taps.iter()).chain([tap]).cloned().collect())));
    }

    pub fn remove(&self, tap: &Tap) {
        self.0.rcu(|taps| {
            let others: Vec<Tap> =
                taps.iter().flat_map(|taps| taps.iter()).filter(|other| !Arc::ptr_eq(other, tap)).cloned().collect();
            (!others.is_empty()).then(|| Arc::new(others))
        });
    }

    /// An [observer](crate::pipeline::Observer) for one request.
    pub fn observer(&self) -> impl FnMut(Stage<'_>, &[Item<'_>]) + use<> {
        let taps = self.0.load_full();
        move |stage, items| taps.iter().flat_map(|taps| taps.iter()).for_each(|tap| tap(stage, items))
    }
}
