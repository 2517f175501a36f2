//! A source's `rateLimit`, as it is written.

use std::net::IpAddr;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::options::{Section, Size, Span};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(title = "Rate limit")]
pub struct RateLimit {
    /// What tells one sender from another. Default: address.
    pub by: By,
    /// The requests a second of each sender. Default: no limit.
    requests: Option<NonZeroU64>,
    /// The events a second of each sender. Default: no limit.
    events: Option<NonZeroU64>,
    /// The bytes a second of each sender, before decompression. Default: no limit.
    bytes: Option<Size>,
    /// How far a sender may get ahead of its rate. Default: 1s.
    burst: Option<Span>,
    /// Senders with rates of their own, in place of those above. The first entry that fits counts. Default: none.
    pub senders: Vec<SenderLimit>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum By {
    /// The address that it connects from. All senders behind a proxy are one.
    #[default]
    Address,
    /// Its token in `bearerTokenFile`.
    Token,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", default)]
#[schemars(title = "Sender's rate")]
pub struct SenderLimit {
    /// An IP address, or a range such as `10.1.0.0/16` whose addresses each get the rate. Required, unless there is
    /// `tokenFile`.
    #[schemars(with = "Option<String>")]
    pub address: Option<Network>,
    /// A file of bearer tokens, one a line, which each get the rate. Default: none.
    pub token_file: Option<PathBuf>,
    /// Requests a second. Default: no limit.
    requests: Option<NonZeroU64>,
    /// Events a second. Default: no limit.
    events: Option<NonZeroU64>,
    /// Bytes a second, before decompression. Default: no limit.
    bytes: Option<Size>,
}

/// How many requests, events and bytes a second.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Rate([Option<u64>; 3]);

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "String")]
pub struct Network {
    address: IpAddr,
    /// How many of the lowest bits may differ.
    free_bits: u32,
}

impl RateLimit {
    pub fn check(&mut self, section: &Section<'_>, has_tokens: bool) {
        if self.by == By::Token && !has_tokens {
            section.get("by").error("needs the source's `bearerTokenFile`, or a sender could make up tokens");
        }
        if self.rate().is_unlimited() && section.get("senders").is_absent() {
            section.error("set `requests`, `events` or `bytes`, or give `senders` their own");
        }
        let check_bytes = |bytes, section: &Section<'_>| {
            if bytes == Some(Size(0)) {
                section.get("bytes").error("must be more than 0");
            }
        };
        check_bytes(self.bytes, section);
        for (sender, section) in self.senders.iter_mut().zip(section.get("senders").items()) {
            if section.get("address").is_absent() == section.get("tokenFile").is_absent() {
                section.error("set one of `address` and `tokenFile`");
            }
            check_bytes(sender.bytes, &section);
            sender.token_file = sender.token_file.take().map(|file| section.environment().resolve(&file));
        }
    }

    pub fn rate(&self) -> Rate {
        Rate::new(self.requests, self.events, self.bytes)
    }

    pub fn burst(&self) -> Duration {
        self.burst.unwrap_or(Span::seconds(1)).0
    }
}

impl SenderLimit {
    pub fn rate(&self) -> Rate {
        Rate::new(self.requests, self.events, self.bytes)
    }
}

impl Rate {
    fn new(requests: Option<NonZeroU64>, events: Option<NonZeroU64>, bytes: Option<Size>) -> Self {
        Self([requests.map(Into::into), events.map(Into::into), bytes.map(|size| size.0)])
    }

    pub fn is_unlimited(self) -> bool {
        self == Self::default()
    }

    /// The time that a request takes at this rate.
    pub fn time_for(self, events: u64, bytes: u64) -> Duration {
        let times =
            [1, events, bytes].into_iter().zip(self.0).filter_map(|(amount, rate)| Some(amount as f64 / rate? as f64));
        Duration::from_secs_f64(times.fold(0.0, f64::max))
    }
}

impl Network {
    pub fn contains(self, address: IpAddr) -> bool {
        let differing = match (self.address, address) {
            (IpAddr::V4(own), IpAddr::V4(other)) => (own.to_bits() ^ other.to_bits()).into(),
            (IpAddr::V6(own), IpAddr::V6(other)) => own.to_bits() ^ other.to_bits(),
            _ => return false,
        };
        u128::BITS - differing.leading_zeros() <= self.free_bits
    }
}

impl TryFrom<String> for Network {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let (address, prefix) = text.split_once('/').map_or((&text[..], None), |(address, bits)| (address, Some(bits)));
        let parse = || {
            let address: IpAddr = address.trim().parse().ok()?;
            let bits: u32 = if address.is_ipv4() { 32 } else { 128 };
            let free_bits = prefix.map_or(Some(0), |prefix| bits.checked_sub(prefix.trim().parse().ok()?))?;
            Some(Self { address: address.to_canonical(), free_bits })
        };
        parse().ok_or_else(|| format!("{text:?} is neither an IP address nor a range such as 10.1.0.0/16"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_range_has_the_addresses_with_its_prefix() {
        let has = |range: &str, address: &str| {
            Network::try_from(range.to_owned()).map(|it| it.contains(address.parse().unwrap()))
        };
        for (range, inside, outside) in [
            ("10.1.0.0/16", "10.1.255.255", "10.2.0.0"),
            (" 10.1.2.3 ", "10.1.2.3", "10.1.2.2"),
            ("0.0.0.0/0", "255.0.0.1", "::1"),
            ("FD00::/8", "fdff::1", "fc00::"),
        ] {
            assert_eq!((has(range, inside), has(range, outside)), (Ok(true), Ok(false)), "{range}");
        }
        assert!(["10.1.0.0/33", "10.1.*", "app"].iter().all(|range| has(range, "::1").is_err()));
    }
}
