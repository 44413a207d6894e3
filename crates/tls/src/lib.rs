//! Certificates, keys and their reloading, for every port.
