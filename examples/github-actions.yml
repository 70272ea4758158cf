# Copy to .github/workflows/evals.yml. It expects a requirements.txt that installs pytest-rageval,
# and a committed baseline that pyproject.toml names:
#
#   [tool.rageval]
#   baseline = "rageval-baseline.json"
#
# Each shard runs a part of the units. The `gate` job joins them, decides the gates and writes the
# summary onto the workflow run's page: make it the required check.
name: evals

on:
  pull_request:
  # Pull requests can read the caches that the default branch saves.
  push:
    branches: [main]

permissions:
  contents: read

env:
  RAGEVAL_CACHE_DIR: ${{ github.workspace }}/.cache/rageval
  # pip's cache keeps the built engine, which must also run on the next runner's processor.
  CMAKE_ARGS: -DGGML_NATIVE=OFF -DGGML_AVX=ON -DGGML_AVX2=ON -DGGML_FMA=ON -DGGML_F16C=ON

jobs:
  shard:
    runs-on: ubuntu-latest
    timeout-minutes: 120
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
          cache: pip
      - run: pip install -r requirements.txt

      - name: Cache the model
        uses: actions/cache@v5
        with:
          path: |
            ${{ env.RAGEVAL_CACHE_DIR }}/models
            ~/.cache/huggingface/hub
          # pyproject.toml names the model.
          key: rageval-model-${{ hashFiles('pyproject.toml') }}
      # A reply is stored under all that can change it, so an older cache is never wrong.
      - name: Restore the replies
        id: replies
        uses: actions/cache/restore@v5
        with:
          path: ${{ env.RAGEVAL_CACHE_DIR }}/replies
          key: rageval-replies-${{ matrix.shard }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: rageval-replies-${{ matrix.shard }}-

      - name: Run the evals
        env:
          SHARD: ${{ matrix.shard }}/${{ strategy.job-total }}
        # Only the joined run belongs on the summary page.
        run: GITHUB_STEP_SUMMARY='' pytest evals/ --rageval-shard "$SHARD" --rageval-out run

      - name: Save the replies, also those of a run that failed
        if: always() && steps.replies.outcome == 'success'
        uses: actions/cache/save@v5
        with:
          path: ${{ env.RAGEVAL_CACHE_DIR }}/replies
          key: ${{ steps.replies.outputs.cache-primary-key }}
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: shard-${{ matrix.shard }}
          path: run
          overwrite: true

  gate:
    needs: shard
    # GitHub counts a skipped job as a passed check, so this one runs whatever the shards did.
    if: always()
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
          cache: pip
      - run: pip install -r requirements.txt
      - uses: actions/download-artifact@v7
        with:
          pattern: shard-*
          path: shards
      - run: rageval merge shards/* --out run
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: report
          path: run
          overwrite: true
      - name: Fail with a shard that failed
        if: needs.shard.result != 'success'
        run: exit 1
