# Builds one release for x86 and Arm robots from each tag. Copy it to .github/workflows/.
# Change `robot:programs` to your programs, and `ilqr` to their names.
#
# Variables: JAXDEPOT_URL.
# Secrets of the `build` environment: JAXDEPOT_PUSH_TOKEN and JAXDEPOT_SIGNING_KEY (the PEM text).
# Secret of the `fleet` environment: JAXDEPOT_RELEASE_TOKEN, of the release role.
name: release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

env:
  JAXDEPOT_URL: ${{ vars.JAXDEPOT_URL }}
  JAXDEPOT_TIMEOUT: "60"

jobs:
  build:
    runs-on: ubuntu-24.04
    environment: build
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      # With jaxdepot[native] among them. Robots that run jax need these very pins of it.
      - run: pip install -r requirements.txt
      # Builds for Arm are checked under emulation before they are signed.
      - run: sudo apt-get update && sudo apt-get install -y qemu-user libc6-arm64-cross
      # Baselines, since the runner's CPU may be newer than the robots'. x86 gets an executable and
      # a native build. A Raspberry Pi 4 (armv8-a), and a Pi 5 or a Jetson Orin, get native builds.
      - name: Push
        env:
          JAXDEPOT_TOKEN: ${{ secrets.JAXDEPOT_PUSH_TOKEN }}
          JAXDEPOT_SIGNING_KEY: ${{ secrets.JAXDEPOT_SIGNING_KEY }}
        run: >
          jaxdepot push robot:programs --release "$GITHUB_REF_NAME" --native
          --cpu x86-64-v3 --cpu armv8-a --cpu armv8.2-a

  promote:
    needs: build
    runs-on: ubuntu-24.04
    environment: fleet
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install -r requirements.txt
      - name: Promote
        env:
          JAXDEPOT_TOKEN: ${{ secrets.JAXDEPOT_RELEASE_TOKEN }}
        run: jaxdepot release promote "$GITHUB_REF_NAME" ilqr --channel canary
