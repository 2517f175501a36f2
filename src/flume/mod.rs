//! Reads a Flume properties file as a configuration.
