"""Starts a local Ray or Dask cluster of two processes, and answers each line "empty N" by running N empty tasks."""

import sys
from collections.abc import Callable


def nothing(_: int) -> int:
    return 1


def on_ray() -> Callable[[int], int]:
    import ray

    ray.init(num_cpus=2, include_dashboard=False, _node_ip_address="127.0.0.1")
    task = ray.remote(nothing)
    return lambda count: sum(ray.get([task.remote(n) for n in range(count)]))


def on_dask() -> Callable[[int], int]:
    from distributed import Client

    client = Client(n_workers=2, threads_per_worker=1, dashboard_address=None)
    return lambda count: sum(client.gather(client.map(nothing, range(count), pure=False)))


if __name__ == "__main__":
    run = {"ray": on_ray, "dask": on_dask}[sys.argv[1]]()
    print("ready", flush=True)
    for line in sys.stdin:
        print(line.strip(), "->", run(int(line.split()[1])), flush=True)
