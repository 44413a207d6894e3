pytest_plugins = ["harness.fixtures", "harness.isolation"]
