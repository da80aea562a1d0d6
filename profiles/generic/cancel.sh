#!/bin/sh
# The executor takes one program for this, without arguments of its own.
exec python -P -m stainshift.launch.cluster.submissions cancel "$@"
