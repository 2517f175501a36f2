//! A source's certificates and bearer tokens.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, ensure};
use axum::http::{HeaderMap, header};
use rustls::ServerConfig;
use subtle::ConstantTimeEq;

use super::Options;
use crate::options::{Environment, Host};
use crate::process::rotating::Rotating;

type Tokens = Rotating<Vec<String>>;

pub struct Access {
    tls: Option<Rotating<ServerConfig>>,
    tokens: Option<Tokens>,
    /// For each of the rate limit's `senders`.
    listed: Vec<Option<Tokens>>,
}

impl Access {
    /// The error begins with the option at fault.
    pub(super) fn load(options: &Options, offers_http2: bool) -> anyhow::Result<Self> {
        let tls = options.tls.clone().map(|tls| tls.open(if offers_http2 { &["h2", "http/1.1"] } else { &[] }));
        let open =
            |file: &Option<PathBuf>| file.clone().map(|file| Rotating::new(move || read_tokens(&file))).transpose();
        let listed = options.rate_limit.iter().flat_map(|limit| &limit.senders).map(|sender| open(&sender.token_file));
        Ok(Self {
            tls: tls.transpose()?,
            tokens: open(&options.bearer_token_file).context("bearerTokenFile")?,
            listed: listed.collect::<Result<_, _>>().context("rateLimit.senders")?,
        })
    }

    pub fn tls(&self) -> Option<Arc<ServerConfig>> {
        self.tls.as_ref().map(Rotating::get)
    }

    pub fn admits(&self, token: Option<&[u8]>) -> bool {
        self.tokens.as_ref().is_none_or(|tokens| token.is_some_and(|token| is_among(token, tokens)))
    }

    /// Whether `token` is in the file of the rate limit's sender with this index.
    pub fn is_listed(&self, sender: usize, token: &[u8]) -> bool {
        self.listed[sender].as_ref().is_some_and(|tokens| is_among(token, tokens))
    }
}

pub fn bearer_token(headers: &HeaderMap) -> Option<&[u8]> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.as_bytes().split_at_checked(7)?;
    scheme.eq_ignore_ascii_case(b"bearer ").then(|| token.trim_ascii())
}

fn is_among(token: &[u8], tokens: &Tokens) -> bool {
    tokens.get().iter().any(|known| known.as_bytes().ct_eq(token).into())
}

fn read_tokens(file: &Path) -> anyhow::Result<Vec<String>> {
    let text = Host { directory: "".into() }.read_text(file).with_context(|| format!("cannot read {file:?}"))?;
    let tokens: Vec<String> = text.split_whitespace().map(Into::into).collect();
    ensure!(!tokens.is_empty(), "{file:?} holds no token");
    Ok(tokens)
}
