use super::messages::Exception;
use crate::sinks::hbase::attempt::reply_too_large;
use crate::sinks::hbase::{Error, exception};

/// An error, and what it says about where a region is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RpcError {
    /// The region may be elsewhere by now.
    Relocated(Error),
    ReplyTooLarge,
    Other(Error),
}

impl RpcError {
    pub fn malformed() -> Self {
        Self::Other(Error::Transient("HBase's reply is malformed".into()))
    }

    /// As the outcome of a request for so many rows.
    pub fn into_error(self, rows: usize) -> Error {
        match self {
            Self::Relocated(error) | Self::Other(error) => error,
            Self::ReplyTooLarge => reply_too_large(rows),
        }
    }
}

impl From<&Exception> for RpcError {
    fn from(exception: &Exception) -> Self {
        let message = exception.stack_trace.split(|byte| *byte == b'\n').next().unwrap_or_default();
        let text = format!("{}: {}", String::from_utf8_lossy(&exception.class_name), String::from_utf8_lossy(message));
        match exception::classify(&text) {
            error @ Error::Transient(_) if exception::is_relocation(&text) => Self::Relocated(error),
            error => Self::Other(error),
        }
    }
}

impl From<Error> for RpcError {
    fn from(error: Error) -> Self {
        Self::Other(error)
    }
}

impl From<RpcError> for Error {
    fn from(error: RpcError) -> Self {
        error.into_error(1)
    }
}
