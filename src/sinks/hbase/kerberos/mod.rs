//! Kerberos through SASL's GSSAPI mechanism (RFC 4752), on MIT's library, which is loaded when first needed.

mod advice;
mod gss;
mod library;
mod login;
mod sasl;

pub use login::Login;
pub use sasl::{Handshake, Layer};
