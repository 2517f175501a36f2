//! What a configuration's test must not depend on. A thread can pretend to be on another machine, which shows what
//! would differ there, and can do without chance.

use std::cell::Cell;
use std::thread::LocalKey;

#[derive(Debug, Clone, Copy)]
pub struct Machine {
    pub name: &'static str,
    pub ip: &'static str,
    pub time_zone: &'static str,
}

thread_local! {
    static PRETENDED: Cell<Option<Machine>> = const { Cell::new(None) };
    static FIXED_DRAW: Cell<Option<f64>> = const { Cell::new(None) };
}

pub fn pretending<T>(machine: Machine, work: impl FnOnce() -> T) -> T {
    with(&PRETENDED, machine, work)
}

pub fn pretended() -> Option<Machine> {
    PRETENDED.get()
}

/// Runs `work` with every [`draw`] giving 0.
pub fn without_chance<T>(work: impl FnOnce() -> T) -> T {
    with(&FIXED_DRAW, 0.0, work)
}

/// A random number from 0 up to 1.
pub fn draw() -> f64 {
    FIXED_DRAW.get().unwrap_or_else(fastrand::f64)
}

/// A thread that has caught a panic goes on to serve requests, so the value is put back even then.
fn with<V: Copy, T>(key: &'static LocalKey<Cell<Option<V>>>, value: V, work: impl FnOnce() -> T) -> T {
    struct Restore<V: Copy + 'static>(&'static LocalKey<Cell<Option<V>>>, Option<V>);

    impl<V: Copy> Drop for Restore<V> {
        fn drop(&mut self) {
            self.0.set(self.1);
        }
    }

    let _restore = Restore(key, key.replace(Some(value)));
    work()
}
