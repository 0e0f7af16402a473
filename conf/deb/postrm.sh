#!/bin/sh
# A purge removes the secret and the daemons' state. The user stays, since it may own files elsewhere.
set -eu
if [ "$1" = purge ]; then
  rm -rf /etc/ferro/secret /var/lib/ferro
  rmdir /etc/ferro 2>/dev/null || true
  deb-systemd-helper purge ferro-master.service ferro-worker.service >/dev/null || true
fi
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || true
fi
