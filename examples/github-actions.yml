# Copy to .github/workflows/evals.yml. It expects a requirements.txt that installs pytest-rageval,
# and a committed baseline that pyproject.toml names:
#
#   [tool.rageval]
#   baseline = "rageval-baseline.json"
#
# Each shard runs a part of the units. The `gate` job joins them, decides the gates and writes the
# summary onto the workflow run's page: make it the required check. The `comment` job keeps that
# summary in one comment on the pull request.
name: evals

on:
  pull_request:
  # Pull requests can read the caches that the default branch saves.
  push:
    branches: [main]

permissions:
  contents: read

# Or an older run could finish last, and put its result over a newer one's.
concurrency:
  group: evals-${{ github.event.pull_request.number || github.run_id }}
  cancel-in-progress: true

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

  # Only this job may write, and it runs none of the pull request's code. A fork's token cannot
  # write, so its summary stays on the run's page. Never use pull_request_target to get round that.
  comment:
    needs: gate
    if: ${{ !cancelled() && github.event.pull_request.head.repo.full_name == github.repository }}
    runs-on: ubuntu-latest
    permissions:
      pull-requests: write
    steps:
      - uses: actions/download-artifact@v7
        continue-on-error: true
        with:
          name: report
          path: run
      - name: Post or update the comment
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
          COMMIT: ${{ github.event.pull_request.head.sha }}
          RESULT: ${{ needs.gate.result }}
        shell: bash
        # The summary quotes questions and replies, so it goes by file, never through the shell.
        run: |
          page="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID"
          printf '<!-- rageval -->\n[Evals](%s) on %s: **%s**\n\n' "$page" "$COMMIT" "$RESULT" > comment.md
          if [ -f run/summary.md ]; then
            # Whole lines only, within GitHub's limit on a comment.
            awk '(size += length + 1) > 60000 { print "\nThe rest is in the report."; exit } 1' run/summary.md
          else
            echo "The run left no summary."
          fi >> comment.md
          api="repos/$GITHUB_REPOSITORY/issues"
          ours='.[] | select(.user.login == "github-actions[bot]" and (.body | startswith("<!-- rageval -->"))) | .id'
          id=$(gh api --paginate "$api/$NUMBER/comments" --jq "$ours" | sed -n 1p)
          if [ -n "$id" ]; then
            gh api --silent -X PATCH "$api/comments/$id" -F body=@comment.md
          else
            gh api --silent -X POST "$api/$NUMBER/comments" -F body=@comment.md
          fi
