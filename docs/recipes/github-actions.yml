# .github/workflows/labels.yml. The plugin's source is in vendor/gx-label-noise.
name: labels
on:
  schedule:
    - cron: "0 6 * * *"
  pull_request:
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - run: pip install ./vendor/gx-label-noise
      - run: gx-label-noise check data/today.csv --suite suite.json --markdown "$GITHUB_STEP_SUMMARY" --report report.html
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: label-report
          path: report.html
