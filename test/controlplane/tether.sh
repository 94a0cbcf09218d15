#!/bin/sh
# Becomes a program that is killed if its parent dies, as a test does on Ctrl-C or at its timeout.
#
#   tether.sh PROGRAM [ARGUMENT...]
#   LINK [ARGUMENT...]                 through a link to this file, runs LINK.program
if [ -L "$0" ]; then
  set -- "$0.program" "$@"
fi
(
  exec >/dev/null 2>&1
  while kill -0 $$; do
    kill -0 $PPID || kill -KILL $$
    sleep 1
  done
) &
exec "$@"
