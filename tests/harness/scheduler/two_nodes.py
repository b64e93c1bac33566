"""A Ray cluster of two nodes that keeps to loopback.

It prints its address and its second node's id, kills that node when it reads a line, and ends with its input.
"""

import sys
from contextlib import suppress
from pathlib import Path

import psutil


def environment(home):
    """What every Ray process of the test must have, so that none of them looks beyond this machine."""
    # Without this file Ray asks each cloud's metadata service where it is, even with usage statistics off.
    (home / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
    return {
        "HOME": str(home),
        "RAY_TMPDIR": str(home),
        "RAY_USAGE_STATS_ENABLED": "0",
        # Ray reports even that they are off. With no scheme that it knows, it opens no connection.
        "RAY_USAGE_STATS_REPORT_URL": "nowhere:",
        # On any system, this makes a node's address loopback, and not the route to a public name server.
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
        "RAY_AUTH_MODE": "token",
        "RAY_raylet_start_wait_time_s": "120",  # For a loaded machine.
    }


def main():
    assert (Path.home() / "ray_bootstrap_config.yaml").exists(), "start this with `environment`"
    from ray.cluster_utils import Cluster

    node = {"node_ip_address": "127.0.0.1", "resources": {"TPU": 0}, "include_dashboard": False}
    patient = {"health_check_initial_delay_ms": 120_000}  # Else a node that starts slowly is taken for dead.
    cluster = Cluster(initialize_head=True, head_node_args=node | {"_system_config": patient})
    try:
        second = cluster.add_node(**node)
        print(cluster.address, second.node_id, flush=True)
        for _ in sys.stdin:
            raylet = psutil.Process(second.all_processes["raylet"][0].process.pid)
            for process in [raylet, *raylet.children(recursive=True)]:
                with suppress(psutil.Error):
                    process.kill()
            print("killed", flush=True)
    finally:
        cluster.shutdown()


if __name__ == "__main__":
    main()
