//! Consumer group membership and committed offsets.
