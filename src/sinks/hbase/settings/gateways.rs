//! The settings of the Thrift gateways.

use std::path::PathBuf;

use super::{Address, Options, Protocol, size_within};
use crate::options::Section;

const THRIFT_PORT: u16 = 9090;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Gateways {
    pub addresses: Vec<Address>,
    pub protocol: Protocol,
    /// Set for the framed transport.
    pub max_frame: Option<usize>,
    pub http: Option<Http>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Http {
    pub path: String,
    /// The user, and the file with the password.
    pub basic: Option<(String, PathBuf)>,
}

impl Gateways {
    /// Also puts the defaults for HTTP into `options`.
    pub(super) fn read(section: &Section<'_>, options: &mut Options, user: &str) -> Option<Self> {
        let (list, protocol) = (options.thrift.take()?.0, options.protocol.unwrap_or_default());
        let refuse = |keys: &[&str], reason: &str| {
            keys.iter().map(|key| section.get(key)).filter(|key| !key.is_absent()).for_each(|key| key.error(reason));
        };
        if !list.contains("://") {
            refuse(&["user", "passwordFile", "tls"], "a gateway takes this only in HTTP mode; write `thrift` as a URL");
            let max_frame = size_within(section, "maxFrameBytes", options.max_frame_bytes).unwrap_or(2 << 20);
            let framed = options.framed.unwrap_or(false);
            if framed && options.kerberos.is_some() {
                refuse(&["framed"], "a gateway that asks for Kerberos is never framed; remove one of the two");
            }
            let addresses = section.get("thrift").check(Address::parse_list(&list, THRIFT_PORT))?;
            return Some(Self { addresses, protocol, max_frame: framed.then_some(max_frame), http: None });
        }

        let (addresses, is_https, path) = section.get("thrift").check(Address::parse_urls(&list))?;
        refuse(&["framed", "maxFrameBytes"], "HTTP has no frames; remove this");
        if is_https {
            options.tls.get_or_insert_default();
        } else {
            refuse(&["tls"], "has no effect with an `http` URL; write `https`");
        }
        if let Some(kerberos) = &mut options.kerberos {
            refuse(&["passwordFile"], "set only one of `passwordFile` and `kerberos`");
            kerberos.server_principal.get_or_insert("HTTP/_HOST".into());
            if kerberos.protection.is_some() {
                section.get("kerberos").get("protection").error("over HTTP, only an `https` URL protects; remove this");
            }
        }
        match options.password_file {
            None => refuse(&["user"], "needs `passwordFile` beside it"),
            Some(_) if !is_https => section.get("passwordFile").warn("an `http` URL sends the password in the clear"),
            Some(_) => {}
        }
        let basic = options.password_file.as_ref().map(|file| (user.to_owned(), section.environment().resolve(file)));
        Some(Self { addresses, protocol, max_frame: None, http: Some(Http { path, basic }) })
    }
}
