use super::messages::Exception;
use crate::sinks::hbase::attempt::reply_too_large;
use crate::sinks::hbase::{Error, exception, stack_trace};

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
        let [class, trace] = [&exception.class_name, &exception.stack_trace].map(|text| String::from_utf8_lossy(text));
        let line = trace.lines().next().unwrap_or_default();
        // Most traces begin with their class.
        let line = format!("{class}: {}", line.strip_prefix(&format!("{class}: ")).unwrap_or(line));
        let mut exceptions = Vec::new();
        stack_trace::read_line(&line, &mut exceptions);
        match exception::classify(&exceptions) {
            error @ Error::Transient(_) if exception::is_relocation(&exceptions) => Self::Relocated(error),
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
        match error.into_error(1) {
            // No question is made any smaller.
            Error::Overloaded(message) => Error::Transient(message),
            error => error,
        }
    }
}
