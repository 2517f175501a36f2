use std::fmt;

/// Where an event became a dead letter, which is also where its replay resumes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Stage<'a> {
    Decode { source: &'a str },
    Interceptor { source: &'a str, name: &'a str },
    Selector { source: &'a str },
    Serializer { sink: &'a str },
    Destination { sink: &'a str },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, serde::Serialize)]
pub struct Failure<'a> {
    pub stage: Stage<'a>,
    pub reason: &'a str,
}

/// Spelled like the stage's place in the configuration.
impl fmt::Display for Stage<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Decode { source } => write!(f, "sources.{source}.handler"),
            Self::Interceptor { source, name } => write!(f, "sources.{source}.interceptors.{name}"),
            Self::Selector { source } => write!(f, "sources.{source}.selector"),
            Self::Serializer { sink } => write!(f, "sinks.{sink}.serializer"),
            Self::Destination { sink } => write!(f, "sinks.{sink}.hbase"),
        }
    }
}

impl serde::Serialize for Stage<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}
