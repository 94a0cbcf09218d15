name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    name: ci (tools from ${{ matrix.tools }})
    runs-on: ubuntu-latest
    timeout-minutes: 90
    strategy:
      fail-fast: false
      matrix:
        # The two routes give two Kubernetes versions: see hack/tool.sh.
        tools: [conda-forge, source]
    env:
      TOOLS_FROM: ${{ matrix.tools }}
    steps:
      - uses: actions/checkout@v4
        with:
          # The upgrade test builds the released commit.
          fetch-depth: 0
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
      - if: matrix.tools == 'conda-forge'
        uses: mamba-org/setup-micromamba@v2
      - uses: actions/cache@v4
        with:
          path: ~/.cache/poolwarden
          key: tools-${{ matrix.tools }}-${{ hashFiles('hack/tool.sh', 'hack/tools/*/go.mod', 'hack/e2e/build.sh') }}
      - uses: helm/kind-action@v1
        with:
          cluster_name: kind
          kubeconfig: ${{ runner.temp }}/kubeconfig
      - run: .ci/run
        env:
          E2E_KUBECONFIG: ${{ runner.temp }}/kubeconfig
