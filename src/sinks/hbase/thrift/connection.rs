use std::io::ErrorKind;

use bytes::Bytes;

use super::codec::{self, Call, Reply};
use super::http::HttpConnection;
use crate::remote::socket::{self, Stream};
use crate::sinks::hbase::Error;
use crate::sinks::hbase::settings::Protocol;
use crate::sinks::hbase::wire::{self, Envelope, Receiver, Sender, WireError};

/// Carries one call at a time. After a call that failed or was cancelled, it must not be used again.
pub struct Connection {
    transport: Transport,
    protocol: Protocol,
    /// The gateway may be of HBase 1, where sixteen connections take all its threads.
    pub holds_scarce_thread: bool,
}

enum Transport {
    Tcp(Sender, Receiver),
    Http(HttpConnection),
}

impl Connection {
    pub fn new(socket: Stream, envelope: Envelope, protocol: Protocol) -> Self {
        let (sender, receiver) = wire::split(socket, envelope);
        Self { transport: Transport::Tcp(sender, receiver), protocol, holds_scarce_thread: false }
    }

    pub fn over_http(connection: HttpConnection, protocol: Protocol) -> Self {
        Self { transport: Transport::Http(connection), protocol, holds_scarce_thread: false }
    }

    pub async fn call<T>(&mut self, call: &Call<'_, T>) -> Result<Reply<T>, WireError> {
        self.exchange(&codec::encode(self.protocol, call).into(), call).await
    }

    /// Sends `request`, and lets `call` read the reply.
    pub async fn exchange<T>(&mut self, request: &Bytes, call: &Call<'_, T>) -> Result<Reply<T>, WireError> {
        let (sender, receiver) = match &mut self.transport {
            Transport::Tcp(sender, receiver) => (sender, receiver),
            Transport::Http(http) => {
                let reply = http.post(request.clone()).await?;
                return Ok(codec::decode(self.protocol, call, &reply)?.ok_or_else(socket::malformed)?);
            }
        };
        sender.send(request).await?;
        loop {
            receiver.fill().await?;
            if let Some(reply) = codec::decode(self.protocol, call, &receiver.buffer)? {
                receiver.buffer = Vec::new();
                return Ok(reply);
            }
        }
    }

    pub fn is_open(&mut self) -> bool {
        match &mut self.transport {
            Transport::Tcp(_, receiver) => receiver.is_quiet(),
            Transport::Http(http) => http.is_open(),
        }
    }
}

/// For a call that is not sent again elsewhere.
pub fn lost(error: WireError) -> Error {
    match error {
        WireError::Refused(error) => error,
        WireError::Io(error) if error.kind() == ErrorKind::FileTooLarge => {
            Error::Transient("a row is too large to read".into())
        }
        WireError::Io(error) => Error::Transient(format!("lost the connection to the Thrift gateway: {error}")),
    }
}
