//! `sample` and `head`.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use serde::Deserialize;

use super::Filter;
use crate::pipeline::interceptor::morphline::place::ConfigPlace;
use crate::process::machine;

#[derive(Deserialize)]
struct Head {
    limit: Option<i64>,
}

pub fn head(place: &ConfigPlace<'_>) -> Option<Filter> {
    let seen = AtomicU64::new(0);
    match place.read::<Head>()?.limit {
        None | Some(-1) => Some(Box::new(|| true)),
        Some(..-1) => place.get("limit").fail("expected 0 or more, or -1 for no limit"),
        Some(limit) => Some(Box::new(move || seen.fetch_add(1, Ordering::Relaxed) < limit.unsigned_abs())),
    }
}

#[derive(Deserialize)]
struct Sample {
    probability: Option<f64>,
    seed: Option<i64>,
}

pub fn sample(place: &ConfigPlace<'_>) -> Option<Filter> {
    let Sample { probability, seed } = place.read()?;
    let probability = probability.unwrap_or(1.0);
    if probability.is_nan() || probability < 0.0 {
        return place.get("probability").fail("expected a number from 0 to 1");
    }
    Some(match seed.map(|seed| Mutex::new(Well::new(seed))) {
        Some(well) => Box::new(move || well.lock().unwrap_or_else(PoisonError::into_inner).fraction() <= probability),
        None => Box::new(move || machine::draw() < probability),
    })
}

/// The WELL19937c generator, seeded as Commons Math seeds it, so that a `seed` picks the records that it did in Flume.
struct Well {
    state: [u32; Self::WORDS],
    index: usize,
}

impl Well {
    const WORDS: usize = 624;

    fn new(seed: i64) -> Self {
        let mut state = [0; Self::WORDS];
        (state[0], state[1]) = ((seed >> 32) as u32, seed as u32);
        for index in 2..Self::WORDS {
            let earlier = i64::from(state[index - 2].cast_signed());
            state[index] = (1_812_433_253 * (earlier ^ (earlier >> 30)) + index as i64) as u32;
        }
        Self { state, index: 0 }
    }

    fn word(&mut self) -> u32 {
        const TOP: u32 = 1 << 31;
        let [here, m1, m2, m3, before_last, last] =
            [0, 70, 179, 449, Self::WORDS - 2, Self::WORDS - 1].map(|offset| (self.index + offset) % Self::WORDS);
        let state = &mut self.state;
        let z0 = (state[last] & TOP) | (state[before_last] & !TOP);
        let z1 = state[here] ^ (state[here] << 25) ^ state[m1] ^ (state[m1] >> 27);
        let z2 = (state[m2] >> 9) ^ state[m3] ^ (state[m3] >> 1);
        let z3 = z1 ^ z2;
        let z4 = z0 ^ z1 ^ (z1 << 9) ^ z2 ^ (z2 << 21) ^ z3 ^ (z3 >> 21);
        (state[here], state[last]) = (z3, z4);
        state[before_last] &= TOP;
        self.index = last;
        let tempered = z4 ^ ((z4 << 7) & 0xE46E_1700);
        tempered ^ ((tempered << 15) & 0x9B86_8000)
    }

    fn fraction(&mut self) -> f64 {
        let (high, low) = (self.word() >> 6, self.word() >> 6);
        (u64::from(high) << 26 | u64::from(low)) as f64 / (1u64 << 52) as f64
    }
}
