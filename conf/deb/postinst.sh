#!/bin/sh
# Makes the user and the secret, and starts the daemons. An upgrade keeps the secret, and its restart ends no job.
set -eu
[ "$1" = configure ] || exit 0
units='ferro-master.service ferro-worker.service'

getent passwd ferro >/dev/null || adduser --quiet --system --group --home /var/lib/ferro --no-create-home ferro
[ -d /var/lib/ferro ] || install -d -o ferro -g ferro -m 750 /var/lib/ferro

# Ferro passes over a folder that it cannot read, so users outside the group still run local jobs.
if ! dpkg-statoverride --list /etc/ferro >/dev/null; then
  chown root:ferro /etc/ferro
  chmod 750 /etc/ferro
fi
if [ ! -s /etc/ferro/secret ]; then
  install -g ferro -m 640 /dev/null /etc/ferro/secret
  printf '%s\n' "$(od -An -v -N32 -tx1 /dev/urandom | tr -d ' \n')" >/etc/ferro/secret
fi

for unit in $units; do
  # A unit that was never installed counts as enabled.
  if deb-systemd-helper --quiet was-enabled "$unit"; then
    deb-systemd-helper enable "$unit" >/dev/null
  else
    deb-systemd-helper update-state "$unit" >/dev/null
  fi
done
if [ -d /run/systemd/system ]; then
  systemctl daemon-reload || true
  # shellcheck disable=SC2086 # It is a list.
  deb-systemd-invoke restart $units || true
fi
