# Copy this file to .github/workflows/, and gate.sh and gate.toml to the top of your agent's repository.
name: Agent efficiency
on: pull_request
permissions:
  contents: read
concurrency:
  group: bimode-gate-${{ github.ref }}
  cancel-in-progress: true

jobs:
  gate:
    # A fork's pull request gets no secrets, and so has no model to play with.
    if: github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2 # The merge commit, whose first parent is the base branch.
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install bimode and its browser
        env:
          BIMODE_SOURCE: ${{ vars.BIMODE_SOURCE }} # What pip installs, such as git+https://HOST/bimode@COMMIT
        run: |
          pip install "bimode[llm] @ ${BIMODE_SOURCE:?Set the repository variable BIMODE_SOURCE.}"
          playwright install --with-deps chromium
      - name: Gate this agent against the base branch's
        env:
          BIMODE_PASS_ENV: OPENAI_API_KEY
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: sh gate.sh HEAD^1
      - name: Keep the report
        if: always()
        uses: actions/upload-artifact@v4
        with:
          name: bimode-report
          path: bimode-gate/run
