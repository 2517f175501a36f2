use std::io;

use tokio::net::TcpStream;

use super::codec::{self, Call, Reply};
use crate::sinks::hbase::settings::Protocol;
use crate::sinks::hbase::wire::{self, Envelope, Receiver, Sender};

/// Carries one call at a time. After a call that failed or was cancelled, it must not be used again.
pub struct Connection {
    sender: Sender,
    receiver: Receiver,
    protocol: Protocol,
}

impl Connection {
    pub fn new(socket: TcpStream, envelope: Envelope, protocol: Protocol) -> Self {
        let (sender, receiver) = wire::split(socket, envelope);
        Self { sender, receiver, protocol }
    }

    pub async fn call<T>(&mut self, call: &Call<'_, T>) -> io::Result<Reply<T>> {
        self.exchange(&codec::encode(self.protocol, call), call).await
    }

    /// Sends `request`, and lets `call` read the reply.
    pub async fn exchange<T>(&mut self, request: &[u8], call: &Call<'_, T>) -> io::Result<Reply<T>> {
        self.sender.send(request).await?;
        loop {
            self.receiver.fill().await?;
            if let Some(reply) = codec::decode(self.protocol, call, &self.receiver.buffer)? {
                self.receiver.buffer = Vec::new();
                return Ok(reply);
            }
        }
    }

    pub fn is_open(&self) -> bool {
        self.receiver.is_quiet()
    }
}
