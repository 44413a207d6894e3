//! Decides metadata changes.
