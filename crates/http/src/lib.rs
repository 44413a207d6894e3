//! Metrics, health checks and the JSON API.
