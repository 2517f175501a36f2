use std::fmt;
use std::net::IpAddr;
use std::str::FromStr;

/// Where to listen: `host:port`, or either alone, with the rest left to a default.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Address {
    pub host: Option<String>,
    pub port: Option<u16>,
}

impl Address {
    pub fn loopback(port: u16) -> Self {
        Self { host: Some("127.0.0.1".into()), port: Some(port) }
    }

    /// Takes what this leaves out from `other`.
    pub fn or(&self, other: &Self) -> Self {
        Self { host: self.host.clone().or_else(|| other.host.clone()), port: self.port.or(other.port) }
    }
}

impl FromStr for Address {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (host, port) = match text.rsplit_once(':') {
            _ if text.bytes().all(|byte| byte.is_ascii_digit()) => ("", Some(text)),
            Some((host, port)) if !host.contains(':') || host.ends_with(']') => (host, Some(port)),
            _ => (text, None),
        };
        let host = host.trim_start_matches('[').trim_end_matches(']');
        let is_name = host.bytes().all(|byte| byte.is_ascii_alphanumeric() || b".-_".contains(&byte));
        match port.map(str::parse).transpose() {
            Ok(port) if is_name || host.parse::<IpAddr>().is_ok() => {
                Ok(Self { host: Some(host.to_owned()).filter(|host| !host.is_empty()), port })
            }
            _ => Err(format!("{text:?} is not an address; write one such as 127.0.0.1:5140")),
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host.as_deref().unwrap_or_default() {
            host if host.contains(':') => write!(f, "[{host}]")?,
            host => f.write_str(host)?,
        }
        self.port.map_or(Ok(()), |port| write!(f, ":{port}"))
    }
}

super::text_option!(Address, "An address, such as 127.0.0.1:5140. A host or a port alone keeps the other's default.");
