//! One partition's leader role: followers' progress, the in-sync set and the high watermark.
