//! Holds a sink's attempts back while an operator has paused it. An attempt that is under way is never cut short, so a
//! pause repeats no write.

use tokio::sync::watch;

#[derive(Default)]
pub(super) struct Gate(watch::Sender<State>);

#[derive(Default)]
struct State {
    is_paused: bool,
    attempts: usize,
}

/// Counts as under way until it is dropped.
pub(super) struct Attempt<'a>(&'a Gate);

impl Gate {
    pub fn is_paused(&self) -> bool {
        self.0.borrow().is_paused
    }

    pub fn set_paused(&self, is_paused: bool) {
        self.0.send_modify(|state| state.is_paused = is_paused);
    }

    /// Returns when the sink is not paused.
    pub async fn opened(&self) {
        _ = self.0.subscribe().wait_for(|state| !state.is_paused).await;
    }

    /// Returns when the sink is paused with no attempt under way, or is no longer paused.
    pub async fn settled(&self) {
        _ = self.0.subscribe().wait_for(|state| !state.is_paused || state.attempts == 0).await;
    }

    pub async fn enter(&self) -> Attempt<'_> {
        let enter = |state: &mut State| {
            state.attempts += usize::from(!state.is_paused);
            !state.is_paused
        };
        while !self.0.send_if_modified(enter) {
            self.opened().await;
        }
        Attempt(self)
    }
}

impl Drop for Attempt<'_> {
    fn drop(&mut self) {
        self.0.0.send_modify(|state| state.attempts -= 1);
    }
}
