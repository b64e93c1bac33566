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
    # The pull requests of forks and of Dependabot get no secrets, and so have no model to play with.
    if: github.event.pull_request.head.repo.full_name == github.repository && github.actor != 'dependabot[bot]'
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v7
        with:
          fetch-depth: 2 # The merge commit, whose first parent is the base branch.
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.12"
      - name: Install bimode and its browser
        env:
          BIMODE_SOURCE: ${{ vars.BIMODE_SOURCE }} # What pip installs, such as git+https://HOST/bimode@COMMIT
        run: |
          pip install "bimode[llm] @ ${BIMODE_SOURCE:?Set the repository variable BIMODE_SOURCE.}"
          playwright install --with-deps --no-shell chromium
      - name: Set up the sandbox, which keeps the pull request's agent away from the runner's files and the answers
        run: |
          sudo apt-get install --yes bubblewrap
          # Ubuntu 24.04 gives user namespaces no rights until this is set.
          sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - name: Use Playwright's browser, and not the runner's own, which changes from week to week
        shell: python
        run: |
          import os
          from playwright.sync_api import sync_playwright

          with sync_playwright() as playwright, open(os.environ["GITHUB_ENV"], "a") as variables:
              print(f"BIMODE_CHROMIUM={playwright.chromium.executable_path}", file=variables)
      - name: Gate this agent against the base branch's
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        run: sh gate.sh HEAD^1
      - name: Keep the report
        if: always()
        uses: actions/upload-artifact@v7
        with:
          name: bimode-report
          path: bimode-gate/run
