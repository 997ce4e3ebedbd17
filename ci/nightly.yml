# A GitHub Actions workflow: copy it to .github/workflows/. The history lives in the Actions cache.
name: nightly conformance

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

concurrency: nightly-conformance

jobs:
  prepare:
    runs-on: ubuntu-latest
    outputs:
      night: ${{ steps.date.outputs.night }}
    steps:
      - id: date
        run: echo "night=$(date -u +%FT%H%M)" >> "$GITHUB_OUTPUT"
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: ~/.cache/ccache
          key: ccache-${{ github.sha }}
          restore-keys: ccache-
      - run: scripts/build assay

  run:
    needs: prepare
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        backend: [reference, onnxruntime, onnx.reference, openvino]
        shard: [1, 2]
    env:
      NIGHT: ${{ needs.prepare.outputs.night }}
      BACKEND: ${{ matrix.backend }}
      SHARD: ${{ matrix.shard }}/2
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache/restore@v4
        with:
          path: ~/.cache/ccache
          key: ccache-${{ github.sha }}
      - uses: actions/cache/restore@v4
        with:
          path: history
          key: history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: history-
      - run: ci/nightly history run "$BACKEND" "$SHARD"
      # Also what a shard that was stopped has done, so that the site shows the night as incomplete.
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: results-${{ matrix.backend }}-${{ matrix.shard }}
          path: history/${{ needs.prepare.outputs.night }}

  # One job, since shards with a cache each would not know each other's findings.
  hunt:
    needs: prepare
    runs-on: ubuntu-latest
    env:
      NIGHT: ${{ needs.prepare.outputs.night }}
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache/restore@v4
        with:
          path: ~/.cache/ccache
          key: ccache-${{ github.sha }}
      - uses: actions/cache/restore@v4
        with:
          path: history-hunts
          key: hunts-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: hunts-
      - run: ci/nightly history hunt onnxruntime
      - uses: actions/cache/save@v4
        if: always()
        with:
          path: history-hunts
          key: hunts-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: hunt-onnxruntime
          path: history-hunts

  report:
    needs: [prepare, run]
    if: ${{ !cancelled() && needs.prepare.result == 'success' }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache/restore@v4
        with:
          path: ~/.cache/ccache
          key: ccache-${{ github.sha }}
      - uses: actions/cache/restore@v4
        with:
          path: history
          key: history-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: history-
      - uses: actions/download-artifact@v4
        with:
          pattern: results-*
          merge-multiple: true
          path: history/${{ needs.prepare.outputs.night }}
      - id: report
        name: Make the site
        run: |
          status=0
          ci/nightly history report || status=$?
          echo "status=$status" >> "$GITHUB_OUTPUT"
          [ "$status" -le 1 ]
          cat history/site/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/cache/save@v4
        with:
          path: history
          key: history-${{ github.run_id }}-${{ github.run_attempt }}
      - uses: actions/upload-artifact@v4
        with:
          name: site
          path: history/site
      - name: Fail on a regression or a lost shard
        if: steps.report.outputs.status != '0' || needs.run.result != 'success'
        run: exit 1
