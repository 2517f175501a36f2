//! A TCP connection whose bytes travel plain, in frames, or in Kerberos' wrapping.

use std::io::{self, ErrorKind};
use std::sync::Arc;

use bytes::Buf;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};

use super::Error;
use super::kerberos::Layer;
use super::settings::Address;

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

/// Why a handshake failed.
#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error(transparent)]
    Refused(#[from] Error),
}

pub struct Sender {
    socket: OwnedWriteHalf,
    envelope: Envelope,
}

pub struct Receiver {
    socket: OwnedReadHalf,
    envelope: Envelope,
    /// What has arrived, out of its envelope, and is not yet used.
    pub buffer: Vec<u8>,
}

pub async fn connect(address: &Address) -> io::Result<TcpStream> {
    let socket = TcpStream::connect((&address.host[..], address.port)).await?;
    socket.set_nodelay(true)?;
    Ok(socket)
}

pub fn split(socket: TcpStream, envelope: Envelope) -> (Sender, Receiver) {
    let (read, write) = socket.into_split();
    (Sender { socket: write, envelope: envelope.clone() }, Receiver { socket: read, envelope, buffer: Vec::new() })
}

impl Sender {
    pub fn is_wrapped(&self) -> bool {
        matches!(self.envelope, Envelope::Wrapped(_))
    }

    pub async fn send(&mut self, message: &[u8]) -> io::Result<()> {
        match &self.envelope {
            Envelope::Plain => self.socket.write_all(message).await,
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
        match &self.envelope {
            Envelope::Plain => {
                self.buffer.reserve(READ_BYTES);
                if self.socket.read_buf(&mut self.buffer).await? == 0 {
                    return Err(closed());
                }
            }
            Envelope::Framed => self.buffer.extend(read_frame(&mut self.socket).await?),
            Envelope::Wrapped(layer) => self.buffer.extend(layer.unwrap(&read_frame(&mut self.socket).await?)?),
        }
        Ok(())
    }

    /// Whether a connection that awaits no reply is still good.
    pub fn is_quiet(&self) -> bool {
        self.socket.try_read(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
    }
}

pub async fn write_frame(socket: &mut (impl AsyncWrite + Unpin), payload: &[u8]) -> io::Result<()> {
    socket.write_all_buf(&mut Buf::chain(&(payload.len() as u32).to_be_bytes()[..], payload)).await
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
