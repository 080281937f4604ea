# Copy this to .github/workflows/fuzz.yml, and put the repository that has statewalk in place of OWNER/statewalk.
name: Fuzz
on:
  pull_request:
  schedule:
    - cron: '17 2 * * *'
  workflow_dispatch:
permissions:
  actions: read
  contents: read
  security-events: write
jobs:
  fuzz:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      # Install here what your build needs.
      - uses: OWNER/statewalk/ci@main
