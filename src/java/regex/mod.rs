//! Java's regular expressions.
