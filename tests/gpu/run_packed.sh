#!/bin/sh
# Runs the GPU tests with what pack.sh has packed. Given a command, it runs that instead, as in:
#
#   tests/gpu/run_packed.sh python3 -m opkit check notebooks/ops/softclip
set -eu
checkout=$(cd "$(dirname "$0")/../.." && pwd)
unpacked=${TMPDIR:-/tmp}/opkit-gpu-pack-$(cksum <"$checkout/dist/gpu-pack.tar.xz" | cut -d' ' -f1)
if [ ! -d "$unpacked" ]; then
  partial=$(mktemp -d "$unpacked.XXXXXX")
  xz --threads=0 --decompress --stdout "$checkout/dist/gpu-pack.tar.xz" | tar -C "$partial" -x
  mv "$partial" "$unpacked"
fi

export OPKIT_PADDLE_DIR="$unpacked/paddle"
export PYTHONPATH="$checkout:$unpacked/site"
export PATH="$PATH:$unpacked/site/bin"
if [ $# -eq 0 ]; then
  set -- python3 -m pytest -m gpu --numprocesses=auto --maxprocesses=8 "$checkout/tests/gpu"
fi
exec "$@"
