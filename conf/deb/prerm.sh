#!/bin/sh
# Stops the daemons before the package is removed. No worker will come back for the jobs, so SIGINT ends them.
set -eu
[ "$1" = remove ] && [ -d /run/systemd/system ] || exit 0

pid=$(systemctl show --property MainPID --value ferro-worker.service)
if [ "${pid:-0}" != 0 ] && kill -INT "$pid"; then
  timeout 60 tail --pid "$pid" -f /dev/null || true
fi
deb-systemd-invoke stop ferro-worker.service ferro-master.service || true
