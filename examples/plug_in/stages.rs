use std::convert::Infallible;
use std::net::Ipv4Addr;

use millrace::event::Event;
use millrace::interceptor::{Context, ExtractorSerializer, Interceptor, Registry, Stop};
use schemars::JsonSchema;
use serde::Deserialize;

pub fn register(registry: &mut Registry) {
    registry.register_interceptor("min_level", MinLevel::checked);
    registry.register_extractor_serializer("network", Ok::<Network, Infallible>);
}

const LEVELS: [&str; 5] = ["TRACE", "DEBUG", "INFO", "WARN", "ERROR"];

/// Drops the events below a log level.
#[derive(Deserialize, JsonSchema)]
struct MinLevel {
    /// The header that holds an event's level. Required.
    header: String,
    /// The lowest level to keep. Required.
    level: String,
}

impl MinLevel {
    /// An error here refuses the configuration, with its line.
    fn checked(self) -> Result<Self, String> {
        rank(&self.level).ok_or_else(|| format!("`level` is one of {}", LEVELS.join(", ")))?;
        Ok(self)
    }
}

fn rank(level: &str) -> Option<usize> {
    LEVELS.iter().position(|known| known.eq_ignore_ascii_case(level))
}

impl Interceptor for MinLevel {
    fn intercept<'a>(&'a self, event: &mut Event<'a>, _: &Context<'a>) -> Result<(), Stop> {
        let level = event.headers.get(&self.header).and_then(rank).ok_or_else(|| Stop::fail("the level is unknown"))?;
        if Some(level) < rank(&self.level) {
            return Err(Stop::Drop);
        }
        event.headers.set(&self.header, LEVELS[level]);
        Ok(())
    }

    fn is_quick(&self) -> bool {
        true
    }
}

/// Turns an IPv4 address into its network.
#[derive(Deserialize, JsonSchema)]
struct Network {
    /// How many leading bits to keep. Required.
    bits: u32,
}

impl ExtractorSerializer for Network {
    fn serialize<'a>(&'a self, group: &'a str, context: &Context<'a>) -> Result<&'a str, Stop> {
        let address: Ipv4Addr = group.parse().map_err(Stop::fail)?;
        let mask = !u32::MAX.checked_shr(self.bits).unwrap_or(0);
        Ok(context.keep(&Ipv4Addr::from_bits(address.to_bits() & mask).to_string()))
    }
}
