"""Runs the clients' own test suites against Carril and Apache Kafka. See docs/compatibility.md."""
