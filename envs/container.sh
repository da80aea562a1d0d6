#!/bin/sh
# The recipe of the container, which Dockerfile and apptainer.def both run on their copy of the checkout.
# The base must be a Debian or Ubuntu with Python 3.11 or newer.
# Its argument is the build of torch: cuda, cpu, or pip's arguments for any other.
set -eu
envs=$(dirname "$0")

case $1 in
cuda) torch= ;;
cpu) torch="$(grep ^torch== "$envs/constraints.txt") --index-url https://download.pytorch.org/whl/cpu" ;;
torch*) torch=$1 ;;
*)
    echo "TORCH is '$1'. Give cuda, cpu, or pip's arguments, such as 'torch==2.6.0 --index-url URL'." >&2
    exit 2
    ;;
esac

if [ "$1" != cpu ]; then # The tuned step compiles its kernels on the GPU's node.
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends g++
    rm -rf /var/lib/apt/lists/*
fi
PIP_NO_CACHE_DIR=1 STAINSHIFT_TORCH=$torch python3 -I "$envs/install.py"
chmod -R a+rX "$envs/.."
"$envs/../.venv/bin/stainshift" --version
