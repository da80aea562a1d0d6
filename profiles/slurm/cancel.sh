#!/bin/sh
# The executor takes one program for this, without arguments of its own, and kills it after two seconds.
# So the work is done by a child, which outlives that, a second Ctrl-C and a closed terminal.
trap '' INT HUP
python -P -m stainshift.launch.cluster.submissions cancel "$@" &
wait $!
