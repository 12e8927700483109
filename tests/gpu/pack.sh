#!/bin/sh
# Packs all that the GPU tests need beyond this checkout, nvcc, NumPy and torch, for a machine
# that has no Paddle and no network. run_packed.sh uses the archive there.
#
# Usage: tests/gpu/pack.sh PYTHON VERSION
# PYTHON is the kit's interpreter here, and VERSION is that of Python there, such as 3.12.
set -eu
python=$1
version=$2
staging=$(mktemp -d)
trap 'rm -rf "$staging"' EXIT

"$python" -m pip install --quiet --no-compile --only-binary=:all: --python-version "$version" \
  --target "$staging/site" \
  click 'cmeel-eigen<4' jinja2 ml-dtypes ninja platformdirs psutil pydantic ruamel.yaml tqdm \
  nvidia-cuda-cccl-cu11 tree-sitter tree-sitter-cpp hypothesis nbformat pytest pytest-xdist
# The other machine's NumPy is the one that its torch was built for, and its torch has libraries
# under nvidia/ that an __init__.py would hide.
rm -rf "$staging"/site/numpy* "$staging/site/nvidia/__init__.py"
rm -rf "$staging/site/cmeel.prefix/lib" # Only Eigen's headers are used.

wheel=$("$python" -c 'from opkit.build.paddle_install import *; print(find_paddle_install().root)')
mkdir -p "$staging/paddle/libs" dist
cp -r "$wheel/include" "$wheel/version" "$staging/paddle"
for name in common phi_core dnnl iomp5 mklml_intel lapack blas gfortran quadmath; do
  cp "$wheel/libs/lib$name".so* "$staging/paddle/libs"
done

# The filter for machine code is what brings 370 MB of libraries below 60.
tar -C "$staging" -c . | xz --threads=0 --x86 --lzma2=preset=6,dict=64MiB >dist/gpu-pack.tar.xz
du -h dist/gpu-pack.tar.xz
