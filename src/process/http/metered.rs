//! Stands between hyper and a socket, and keeps hyper's buffers within what the connection has leased.
//!
//! hyper doubles its read buffer whenever a read fills it, and never shrinks it. So reads stay just short of that until
//! the connection has a lease for large buffers.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, ready};

use bytes::{Buf, Bytes};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use crate::process::memory::{BUFFERS, Lease};

/// What hyper starts with, for each direction.
const SMALL_BUFFER_BYTES: usize = 8 << 10;
const LARGE_BUFFERS_BYTES: usize = 2 * super::MAX_HEAD_BYTES;

/// Where a connection is in its exchange.
#[derive(Default)]
pub(super) struct Activity {
    /// From a request's head until its answer has been made.
    pub has_request: AtomicBool,
    /// hyper has more of an answer to write.
    pub is_writing: AtomicBool,
    /// Some of the next request's head has come.
    pub has_head_begun: AtomicBool,
}

pub(super) struct Metered<S> {
    pub stream: S,
    /// Read from the stream, and not yet by hyper.
    unread: Bytes,
    activity: Arc<Activity>,
    large_buffers: Option<Lease>,
    head_bytes: usize,
    /// A head was larger than there is memory for just now.
    pub lacks_memory: bool,
}

impl<S> Metered<S> {
    pub fn new(stream: S, unread: Bytes, activity: Arc<Activity>) -> Self {
        Self { stream, unread, activity, large_buffers: None, head_bytes: 0, lacks_memory: false }
    }

    pub fn unread(&self) -> &[u8] {
        &self.unread
    }

    /// For when nothing else will do.
    fn require_large_buffers(&mut self) -> io::Result<()> {
        self.large_buffers = self.large_buffers.take().or_else(|| BUFFERS.try_lease(LARGE_BUFFERS_BYTES));
        self.large_buffers.as_ref().map(drop).ok_or_else(|| io::ErrorKind::OutOfMemory.into())
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Metered<S> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context<'_>, out: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let (this, filled) = (&mut *self, out.filled().len());
        let most = if this.large_buffers.is_some() { super::MAX_HEAD_BYTES } else { SMALL_BUFFER_BYTES - 1 };
        if this.unread.has_remaining() {
            out.put_slice(&this.unread.split_to(this.unread.len().min(most).min(out.remaining())));
        } else if out.remaining() <= most {
            ready!(Pin::new(&mut this.stream).poll_read(context, out))?;
        } else {
            let mut part = out.take(most);
            ready!(Pin::new(&mut this.stream).poll_read(context, &mut part))?;
            let count = part.filled().len();
            // SAFETY: `part` is the start of what `out` has left, and that many of its bytes were just filled.
            unsafe { out.assume_init(count) };
            out.advance(count);
        }
        let count = out.filled().len() - filled;
        if count == most && this.large_buffers.is_none() {
            this.large_buffers = BUFFERS.try_spare_lease(LARGE_BUFFERS_BYTES);
        }
        if count > 0 && !this.activity.has_request.load(Ordering::Relaxed) {
            let has_begun = this.activity.has_head_begun.swap(true, Ordering::Relaxed);
            let earlier = if has_begun { this.head_bytes } else { 0 };
            this.head_bytes = earlier + count;
            // The bytes of this read may well be the body's.
            if earlier > SMALL_BUFFER_BYTES {
                this.require_large_buffers().inspect_err(|_| this.lacks_memory = true)?;
            }
        }
        Poll::Ready(Ok(()))
    }
}

impl<S: AsyncWrite + Unpin> AsyncWrite for Metered<S> {
    fn poll_write(mut self: Pin<&mut Self>, context: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        // hyper's own answer to an oversized head has no body. The connection gives a better one.
        if bytes.starts_with(b"HTTP/1.1 431") && self.activity.has_head_begun.load(Ordering::Relaxed) {
            return Poll::Ready(Ok(bytes.len()));
        }
        let written = Pin::new(&mut self.stream).poll_write(context, bytes);
        if written.is_pending() {
            self.activity.is_writing.store(true, Ordering::Relaxed);
            if bytes.len() > SMALL_BUFFER_BYTES {
                self.require_large_buffers()?;
            }
        }
        written
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        let flushed = Pin::new(&mut self.stream).poll_flush(context);
        self.activity.is_writing.store(flushed.is_pending(), Ordering::Relaxed);
        flushed
    }

    /// The connection does this itself, once it has had its last word.
    fn poll_shutdown(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        Poll::Ready(Ok(()))
    }
}
