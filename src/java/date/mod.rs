//! Joda and `SimpleDateFormat` patterns.
