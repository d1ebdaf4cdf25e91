# An example workflow for GitHub Actions. It builds on any runner, and tests on a runner with a GPU.
name: pycuda
on: push
jobs:
  build:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/cache@v4
        with:
          path: ~/.cache/gpubuild
          key: gpubuild-${{ github.sha }}
          restore-keys: gpubuild-
      - run: make wheels CUDA=12.4
      - uses: actions/upload-artifact@v4
        with: { name: wheels, path: wheels }
  test:
    needs: build
    runs-on: [self-hosted, linux]
    steps:
      - uses: actions/checkout@v4
      - run: make test-gpu CUDA=12.4 SELF_TESTS=0
      - uses: actions/upload-artifact@v4
        if: always()
        with: { name: junit, path: junit.xml }
