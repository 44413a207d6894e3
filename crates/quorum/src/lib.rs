//! A replicated log of opaque entries, on openraft.
