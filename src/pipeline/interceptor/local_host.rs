//! This machine's address and name, as Java's `InetAddress.getLocalHost()` finds them. Each is looked up once.

use std::net::IpAddr;
use std::sync::{LazyLock, mpsc};
use std::time::Duration;

use crate::event::host_name;
use crate::process::machine;

/// A resolver whose name server is away takes half a minute to give up, which would hold up the start.
const TIMEOUT: Duration = Duration::from_secs(2);

static ADDRESS: LazyLock<Option<IpAddr>> =
    LazyLock::new(|| look_up(|| dns_lookup::lookup_host(host_name()).ok()?.min_by_key(IpAddr::is_ipv6)));

/// The address that the host name resolves to, IPv4 if there is one.
pub fn ip() -> Option<&'static str> {
    static IP: LazyLock<Option<String>> = LazyLock::new(|| ADDRESS.map(|address| address.to_string()));
    machine::pretended().map(|machine| machine.ip).or_else(|| IP.as_deref())
}

/// The name that the address resolves back to, or else the host name.
pub fn name() -> &'static str {
    static NAME: LazyLock<String> = LazyLock::new(|| {
        ADDRESS
            .and_then(|address| look_up(move || dns_lookup::lookup_addr(&address).ok()))
            .unwrap_or_else(|| host_name().into())
    });
    machine::pretended().map_or_else(|| &NAME[..], |machine| machine.name)
}

fn look_up<T: Send + 'static>(query: impl FnOnce() -> Option<T> + Send + 'static) -> Option<T> {
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new().name("host-lookup".into()).spawn(move || sender.send(query())).ok()?;
    receiver.recv_timeout(TIMEOUT).ok()?
}
