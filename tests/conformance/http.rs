//! Requests to the JSON handler.
