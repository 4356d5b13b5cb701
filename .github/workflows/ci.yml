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
