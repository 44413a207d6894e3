# The nodes of compose.yaml, for its Prometheus.
- targets:
    - carril-1:9192
    - carril-2:9192
    - carril-3:9192
