#!/bin/sh
# The executor runs one program, for two seconds at most, on handles of the form SCHEDULER/NUMBER/NAME.
case $1 in
lsf/*) cancel=bkill ;;
*) cancel=qdel ;;
esac
printf '%s\n' "$@" | cut -d/ -f2 | xargs "$cancel"
