name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

env:
  TARN_BASE: ${{ github.event.pull_request.base.sha }}

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the history says which migrations have landed
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
          cache-dependency-path: |
            go.sum
            .tools/go.sum
      - uses: mamba-org/setup-micromamba@v2
      # The failover tests make user namespaces, which Ubuntu restricts.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  schema-diff:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    timeout-minutes: 15
    outputs:
      report: ${{ steps.review.outputs.report }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version-file: go.mod
      - uses: mamba-org/setup-micromamba@v2
      - run: .ci/run postgres
      - id: review
        run: |
          go run ./schema/tool review "$TARN_BASE" >"$RUNNER_TEMP/report.md"
          cat "$RUNNER_TEMP/report.md" >>"$GITHUB_STEP_SUMMARY"
          # A comment holds 65,536 characters; the summary has the rest.
          echo "report=$(head -c 60000 "$RUNNER_TEMP/report.md" | base64 -w0)" >>"$GITHUB_OUTPUT"

  # A job of its own, so that the token that writes never meets the pull
  # request's code. A fork gets no such token, and has the summary instead.
  schema-comment:
    needs: schema-diff
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 5
    permissions:
      pull-requests: write
    steps:
      - env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
          NUMBER: ${{ github.event.pull_request.number }}
          REPORT: ${{ needs.schema-diff.outputs.report }}
        run: base64 -d <<<"$REPORT" | gh pr comment "$NUMBER" --edit-last --create-if-none --body-file -
