#!/usr/bin/env bash
# Made by `ferro home`. By its name, it starts or stops Ferro's master or workers in the background, with the
# variables, log files and pid files of Spark's own scripts.
script=$(readlink -f "${BASH_SOURCE[0]}")
export SPARK_HOME=${script%/*/*}
name=${script##*/}
action=${name%%-*}
daemon=${name#*-}
daemon=${daemon%.sh}

# Ferro runs spark-env.sh, whatever its line ends, and then this script again.
if [[ -z ${SPARK_ENV_LOADED:-} ]]; then
  exec "$SPARK_HOME/bin/ferro" env "$script" "$@"
fi

class=org.apache.spark.deploy.master.Master
instances=1
if [[ $daemon == worker ]]; then
  class=org.apache.spark.deploy.worker.Worker
  instances=${SPARK_WORKER_INSTANCES:-1}
fi
prefix=spark-${SPARK_IDENT_STRING:-${USER:-$(id -un)}}-$class

# running succeeds if pid_file is this user's and names a live daemon, whose id it puts in pid.
running() {
  [[ -O $pid_file ]] && pid=$(<"$pid_file") && [[ $(ps -p "$pid" -o args= 2>/dev/null) == *ferro*" $daemon"* ]]
}

start() {
  if running; then
    echo "$class is running as process $pid: stop it first" >&2
    return 1
  fi
  if ((instance > 1)) && [[ -n ${SPARK_WORKER_DIR:-} ]]; then # A worker locks its folder.
    set -- "$@" --work-dir "$SPARK_WORKER_DIR/$instance"
  fi
  set -- nice -n "${SPARK_NICENESS:-0}" "$SPARK_HOME/bin/spark-class" "$class" "$@"
  [[ -z ${SPARK_NO_DAEMONIZE+set} ]] || exec "$@"
  local log=${SPARK_LOG_DIR:-$SPARK_HOME/logs}/$prefix-$instance-$HOSTNAME.out
  mkdir -p "${log%/*}" "${pid_file%/*}" && rm -f "$pid_file" || return
  [[ ! -f $log ]] || mv "$log" "$log.1"
  echo "starting $class, logging to $log"
  set -m # A process group of its own keeps it from this terminal's Ctrl-C.
  nohup "$@" </dev/null >"$log" 2>&1 &
  set +m
  (set -o noclobber && echo $! >"$pid_file") || return
  until grep -qs '"level"' "$log"; do # It logs once it is up.
    if ! kill -0 $! 2>/dev/null; then
      cat "$log" >&2
      rm -f "$pid_file"
      return 1
    fi
    sleep 0.02
  done
}

stop() {
  if ! running; then
    echo "no $class to stop"
    return
  fi
  echo "stopping $class"
  kill -INT "$pid" # SIGTERM would leave a worker's jobs running, for the next worker.
  while running; do sleep 0.02; done
  rm -f "$pid_file"
}

for ((instance = 1; instance <= instances; instance++)); do
  pid_file=${SPARK_PID_DIR:-/tmp}/$prefix-$instance.pid
  if [[ $action == start ]]; then start "$@"; else stop; fi || exit
done
