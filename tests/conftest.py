import signal

pytest_plugins = ["harness.fixtures", "harness.isolation"]

# A shell's background job ignores Ctrl-C, and so would the programs that tests stop with it.
signal.signal(signal.SIGINT, signal.default_int_handler)
