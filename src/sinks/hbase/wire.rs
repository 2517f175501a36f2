//! A connection, with or without TLS, whose bytes travel plain, in frames, or in Kerberos' wrapping.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use bytes::Buf;
use futures_util::FutureExt;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, ReadHalf, WriteHalf};
use tokio::net::TcpStream;

use super::Error;
use super::kerberos::Layer;
use super::settings::Address;
use crate::process::tls;

pub type Stream = Box<dyn Duplex>;

pub trait Duplex: AsyncRead + AsyncWrite + Send + Sync + Unpin {}

impl<T: AsyncRead + AsyncWrite + Send + Sync + Unpin> Duplex for T {}

/// A longer reply fails with [`ErrorKind::FileTooLarge`].
pub const MAX_REPLY_BYTES: usize = 16 << 20;
const READ_BYTES: usize = 16 << 10;

#[derive(Clone)]
pub enum Envelope {
    Plain,
    /// Each message has its length in front.
    Framed,
    /// Pieces of the stream are signed or encrypted, and then framed.
    Wrapped(Arc<Layer>),
}

/// Why a handshake or an exchange failed.
#[derive(Debug, thiserror::Error)]
pub enum WireError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Refused(#[from] Error),
}

pub struct Sender {
    socket: WriteHalf<Stream>,
    envelope: Envelope,
}

pub struct Receiver {
    socket: ReadHalf<Stream>,
    envelope: Envelope,
    peeked: Option<u32>,
    /// What has arrived, out of its envelope, and is not yet used.
    pub buffer: Vec<u8>,
}

pub async fn connect(address: &Address, tls: Option<&tls::Client>) -> Result<Stream, WireError> {
    let socket = TcpStream::connect((&address.host[..], address.port)).await?;
    socket.set_nodelay(true)?;
    let Some(tls) = tls else { return Ok(Box::new(socket)) };
    let connector = tls.connector().await.map_err(|error| Error::Configuration(format!("tls: {error:#}")))?;
    let name =
        address.host.clone().try_into().map_err(|_| Error::Configuration(format!("TLS cannot name {address}")))?;
    match connector.connect(name, socket).await {
        Ok(stream) => Ok(Box::new(stream)),
        Err(error) if matches!(error.kind(), ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset) => {
            Err(io::Error::new(error.kind(), "it hung up during the TLS handshake; does it take TLS?").into())
        }
        Err(error) => Err(tls_refusal(address, &error).map_or(error.into(), WireError::Refused)),
    }
}

/// Under TLS 1.3 a server turns a certificate down only after the handshake, so any read can fail in this way.
pub fn tls_refusal(address: &Address, error: &io::Error) -> Option<Error> {
    Some(Error::Configuration(format!("TLS to {address}: {}", tls::advice(error)?)))
}

pub fn split(socket: Stream, envelope: Envelope) -> (Sender, Receiver) {
    let (read, write) = tokio::io::split(socket);
    (
        Sender { socket: write, envelope: envelope.clone() },
        Receiver { socket: read, envelope, peeked: None, buffer: Vec::new() },
    )
}

impl Sender {
    pub fn is_wrapped(&self) -> bool {
        matches!(self.envelope, Envelope::Wrapped(_))
    }

    pub async fn send(&mut self, message: &[u8]) -> io::Result<()> {
        match &self.envelope {
            Envelope::Plain => write_all(&mut self.socket, message).await,
            Envelope::Framed => write_frame(&mut self.socket, message).await,
            Envelope::Wrapped(layer) => {
                for piece in message.chunks(layer.max_piece()) {
                    write_frame(&mut self.socket, &layer.wrap(piece)?).await?;
                    // Encrypting a whole batch at once would hold the worker for milliseconds.
                    tokio::task::yield_now().await;
                }
                Ok(())
            }
        }
    }
}

impl Receiver {
    /// Waits for more bytes, and adds them to the buffer.
    pub async fn fill(&mut self) -> io::Result<()> {
        check_length(self.buffer.len())?;
        match self.envelope.clone() {
            Envelope::Plain if self.peeked.is_some() => {
                self.buffer.extend(self.peeked.take().into_iter().flat_map(u32::to_be_bytes))
            }
            Envelope::Plain => {
                self.buffer.reserve(READ_BYTES);
                if self.socket.read_buf(&mut self.buffer).await? == 0 {
                    return Err(closed());
                }
            }
            Envelope::Framed => {
                let frame = self.read_frame().await?;
                self.buffer.extend(frame);
            }
            Envelope::Wrapped(layer) => {
                let token = self.read_frame().await?;
                self.buffer.extend(layer.unwrap(&token)?);
            }
        }
        Ok(())
    }

    /// Whether a connection that awaits no reply is still good.
    pub fn is_quiet(&mut self) -> bool {
        self.socket.read_u8().now_or_never().is_none()
    }

    /// The next four bytes as they are, which the following reads will see again.
    pub async fn peek_word(&mut self) -> io::Result<u32> {
        let word = self.socket.read_u32().await?;
        self.peeked = Some(word);
        Ok(word)
    }

    /// For what a server says outside the envelope.
    pub async fn read_bare_frame(&mut self) -> io::Result<Vec<u8>> {
        read_frame(&mut self.socket).await
    }

    async fn read_frame(&mut self) -> io::Result<Vec<u8>> {
        match self.peeked.take() {
            Some(length) => read_payload(&mut self.socket, length).await,
            None => read_frame(&mut self.socket).await,
        }
    }
}

/// TLS holds bytes back until it is flushed.
pub async fn write_all(socket: &mut (impl AsyncWrite + Unpin), mut bytes: impl Buf) -> io::Result<()> {
    socket.write_all_buf(&mut bytes).await?;
    socket.flush().await
}

pub async fn write_frame(socket: &mut (impl AsyncWrite + Unpin), payload: &[u8]) -> io::Result<()> {
    write_all(socket, Buf::chain(&(payload.len() as u32).to_be_bytes()[..], payload)).await
}

pub async fn read_frame(socket: &mut (impl AsyncRead + Unpin)) -> io::Result<Vec<u8>> {
    let length = socket.read_u32().await?;
    read_payload(socket, length).await
}

pub async fn read_payload(socket: &mut (impl AsyncRead + Unpin), length: u32) -> io::Result<Vec<u8>> {
    let mut payload = vec![0; check_length(length as usize)?];
    socket.read_exact(&mut payload).await?;
    Ok(payload)
}

pub fn check_length(length: usize) -> io::Result<usize> {
    if length > MAX_REPLY_BYTES {
        Err(io::Error::new(ErrorKind::FileTooLarge, "the reply is too large"))
    } else {
        Ok(length)
    }
}

pub fn malformed() -> io::Error {
    io::Error::new(ErrorKind::InvalidData, "the reply is malformed")
}

pub fn closed() -> io::Error {
    io::Error::new(ErrorKind::UnexpectedEof, "the connection was closed")
}
