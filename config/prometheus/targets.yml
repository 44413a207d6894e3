# The HTTP address of every node; these are those of `make cluster`. Changes need no restart.
- targets:
    - 127.0.0.1:9192
    - 127.0.0.1:9193
    - 127.0.0.1:9194
