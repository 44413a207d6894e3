//! Metadata records, the image they build, and the table of settings.
