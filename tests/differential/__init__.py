"""Sends the same requests to Apache Kafka and to Carril, and compares the replies."""
