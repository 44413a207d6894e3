//! A route's rules and the lane of each record. It does not know how records are read or written.
