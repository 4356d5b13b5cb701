name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable && rustup component add clippy rustfmt
      # Ubuntu's default lets an ordinary user open no event.
      - run: sudo sysctl kernel.perf_event_paranoid=2
      - run: .ci/run
      - run: cargo xtask test shipping

  # These runners have a PMU, which the x86 ones lack.
  real-counters:
    runs-on: ubuntu-24.04-arm
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: rustup update stable
      - run: sudo sysctl kernel.perf_event_paranoid=2 kernel.perf_user_access=1
      - run: cargo xtask test host --filter hardware
      - name: The benchmark, in the run's summary
        shell: bash
        run: cargo xtask bench hardware times | sed 's/^/    /' | tee -a "$GITHUB_STEP_SUMMARY"
