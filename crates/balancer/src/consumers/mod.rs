//! Takes partitions from the members of a group that fall behind.
