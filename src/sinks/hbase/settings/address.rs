use std::fmt;
use std::net::Ipv6Addr;

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Address {
    pub host: String,
    pub port: u16,
}

impl Address {
    /// Reads `host`, `host:port`, an IPv6 address, or one in brackets with a port.
    pub fn parse(text: &str, default_port: u16) -> Result<Self, String> {
        let (host, port) = match text.rsplit_once(':') {
            Some((host, port)) if !text.ends_with(']') && text.parse::<Ipv6Addr>().is_err() => {
                (host, port.parse().ok())
            }
            _ => (text, Some(default_port)),
        };
        let host = host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host);
        let is_name = !host.is_empty() && host.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c));
        match port {
            Some(port @ 1..) if is_name || host.parse::<Ipv6Addr>().is_ok() => Ok(Self { host: host.into(), port }),
            _ => Err(format!("{text:?} is not an address; write host or host:port")),
        }
    }

    /// Reads addresses with commas between them.
    pub fn parse_list(text: &str, default_port: u16) -> Result<Vec<Self>, String> {
        let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
        let addresses = items.map(|item| Self::parse(item, default_port)).collect::<Result<Vec<_>, _>>()?;
        if addresses.is_empty() { Err("there is no address; write host or host:port".into()) } else { Ok(addresses) }
    }

    pub fn join(addresses: &[Self]) -> String {
        addresses.iter().map(Self::to_string).collect::<Vec<_>>().join(",")
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { host, port } = self;
        if host.contains(':') { write!(f, "[{host}]:{port}") } else { write!(f, "{host}:{port}") }
    }
}
