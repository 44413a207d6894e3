//! Kafka listeners, connections and one handler per API.
