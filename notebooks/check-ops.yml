# A GitHub Actions workflow that checks op folders. Copy it to .github/workflows/.
name: Check ops

on: [push, pull_request]

env:
  # The folders to check.
  OPS: ops/*/
  # Where pip gets opkit: git+https://... for its repository, or a path to a wheel or a clone.
  # The name opkit on PyPI is another project.
  OPKIT_SOURCE: ${{ vars.OPKIT_SOURCE }}

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install
        run: |
          # PyPI's torch is a CUDA build of several gigabytes.
          pip install torch==2.13.0 --index-url https://download.pytorch.org/whl/cpu
          pip install "${OPKIT_SOURCE:?Set it at the top of this workflow}"
          opkit doctor
      - name: Check
        run: |
          # shellcheck disable=SC2086
          opkit check $OPS --junit reports/junit.xml --html reports/report.html
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: reports
          path: reports
