//! Kite morphlines.
