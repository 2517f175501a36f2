//! Follows changes to the configuration.
