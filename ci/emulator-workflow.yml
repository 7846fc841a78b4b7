# An example for an emulator's own repository: copy it to .github/workflows/.
# It expects ptxconform in requirements-test.txt, and a known-failures.txt made with --update-baseline.
name: PTX conformance
on: [push, pull_request]

jobs:
  shard:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with: {python-version: "3.12"}
      - run: pip install -r requirements-test.txt
      - run: make libmine.so # shards merge only if each builds the same bytes
      - run: >
          ptxconform run --target ptx-run:./libmine.so --baseline known-failures.txt
          --shard ${{ matrix.shard }}/4 --json shard-${{ matrix.shard }}.json
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with: {name: "shard-${{ matrix.shard }}", path: "shard-*.json"}

  report:
    needs: shard
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v7
      - uses: actions/setup-python@v7
        with: {python-version: "3.12"}
      - run: pip install -r requirements-test.txt
      - uses: actions/download-artifact@v8
        with: {pattern: "shard-*", merge-multiple: true}
      - run: >
          ptxconform coverage --results shard-*.json --baseline known-failures.txt
          --html report.html --junit ptx.xml --markdown - >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v7
        if: ${{ !cancelled() }}
        with:
          name: ptx-report
          path: |
            report.html
            ptx.xml
