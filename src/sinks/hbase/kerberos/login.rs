use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::Mutex;

use super::gss::{Context, TicketCache};
use super::library::{FILE_NAME, library};
use super::{Handshake, advice};
use crate::sinks::hbase::Error;
use crate::sinks::hbase::settings::Kerberos;

/// A client's identity. Tickets matter only for new connections, and the library renews them from the keytab then.
pub struct Login {
    pub settings: Kerberos,
    /// Held while the library waits for the KDC, so that a silent KDC ties up one thread.
    tickets: Arc<Mutex<Option<Arc<TicketCache>>>>,
    was_refused: AtomicBool,
}

impl Login {
    pub fn new(settings: &Kerberos) -> Self {
        Self { settings: settings.clone(), tickets: Arc::default(), was_refused: AtomicBool::new(false) }
    }

    /// Gets a ticket for `principal` on `host`, and makes the first token.
    pub async fn begin(&self, principal: &str, host: &str) -> Result<(Handshake, Vec<u8>), Error> {
        let mut tickets = self.tickets.clone().lock_owned().await;
        let (settings, target) = (self.settings.clone(), on_host(principal, host));
        let start_afresh = self.was_refused.swap(false, Ordering::Relaxed);
        let work = move || {
            if start_afresh {
                *tickets = None;
            }
            let (context, token) = first_step(&settings, &mut tickets, &target)?;
            Ok((Handshake::new(context, target, settings.protections), token))
        };
        tokio::task::spawn_blocking(work).await.map_err(|error| Error::Transient(format!("Kerberos: {error}")))?
    }

    /// The server turned the ticket down. Its key may have changed, so the next attempt gets new tickets.
    pub fn refused(&self, handshake: &Handshake) -> Error {
        self.was_refused.store(true, Ordering::Relaxed);
        Error::Configuration(format!(
            "Kerberos: the server refused a ticket for {}; check that serverPrincipal is the server's own, \
             and that the clocks agree",
            handshake.target
        ))
    }

    /// `server` does not do Kerberos.
    pub fn allow_fallback(&self, server: impl std::fmt::Display) -> Result<(), Error> {
        if self.settings.allow_simple_fallback {
            tracing::warn!(%server, "the server does not use Kerberos; going on without it");
            return Ok(());
        }
        Err(Error::Configuration(format!(
            "{server} does not use Kerberos, so it cannot prove who it is; remove `kerberos`, or set allowSimpleFallback"
        )))
    }
}

fn first_step(
    settings: &Kerberos,
    tickets: &mut Option<Arc<TicketCache>>,
    target: &str,
) -> Result<(Context, Vec<u8>), Error> {
    let library = library().map_err(|error| {
        Error::Configuration(format!("Kerberos needs {FILE_NAME}; install libgssapi-krb5-2 or krb5-libs ({error})"))
    })?;
    let principal =
        settings.principal.as_ref().map(|name| on_host(name, &gethostname::gethostname().to_string_lossy()));
    let attempt = |tickets| {
        let started = Context::new(library, principal.as_deref(), tickets, target)
            .and_then(|mut context| context.step(&[]).map(|token| (context, token)));
        started.map_err(|status| advice::explain(&status, target, settings.keytab.is_some()))
    };
    let Some(keytab) = &settings.keytab else { return attempt(None) };
    if tickets.is_some() {
        // Tickets from an earlier keytab can stand in the way of a new one, so a fault is worth a fresh start.
        match attempt(tickets.clone()) {
            Err(Error::Configuration(_)) => {}
            result => return result,
        }
    }
    let fresh = Arc::new(TicketCache::new(library, keytab_name(keytab)?));
    attempt(Some(fresh.clone())).inspect(|_| *tickets = Some(fresh))
}

/// The library would say no more about an unreadable keytab than that it has no tickets.
fn keytab_name(path: &Path) -> Result<CString, Error> {
    let name =
        std::fs::File::open(path).and_then(|_| Ok(CString::new([b"FILE:", path.as_os_str().as_bytes()].concat())?));
    name.map_err(|error| Error::Configuration(format!("Kerberos: cannot read the keytab {path:?}: {error}")))
}

fn on_host(principal: &str, host: &str) -> String {
    principal.replace("_HOST", &host.to_lowercase())
}
