# This has not run on GitHub. It calls the make targets that .ci/run calls, without the real data.
name: tests
on: [push, pull_request]
permissions:
  contents: read

jobs:
  make:
    runs-on: ubuntu-latest
    container: python:3.11-bookworm
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        target: [demo, test, test-slow, docs]
    steps:
      - uses: actions/checkout@v4
      - run: apt-get update && apt-get install --yes --no-install-recommends ffmpeg chromium chromium-driver
      - run: make ${{ matrix.target }}
