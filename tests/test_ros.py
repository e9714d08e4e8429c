"""Tests the ROS 1 node against Debian's roscore and rospy. The assertions are in ros/scenarios.py."""

import os
import subprocess

import pytest
from harness import BINARY, ROOT

# One of roscore's listeners binds all interfaces, so it runs in a network namespace with only loopback. The
# PID namespace terminates any process that a failed scenario leaves running.
UNSHARE_COMMAND = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]


@pytest.mark.parametrize(
    "scenario",
    [
        "check_all_topics_are_published",
        "check_scan_matches_walls_in_flight",
        "check_use_sim_time_publishes_clock",
        "check_registration_with_late_or_restarted_master",
        "check_remapping_and_tf_modes",
        "check_stalled_or_killed_subscriber_is_isolated",
        "check_remote_master_makes_node_bind_ros_ip",
        "check_static_cloud_reaches_late_subscriber",
        "check_wall_time_transforms_follow_the_path",
        "check_wall_time_stamps_of_a_fast_replay_cause_a_warning",
        "check_looping_replay_repeats_its_transforms",
        "check_late_subscriber_gets_every_latched_transform",
        "check_unclosed_bag_is_read",
    ],
)
def test_with_roscore(scenario, tmp_path):
    environment = {
        "PATH": "/usr/sbin:/usr/bin:/sbin:/bin",
        "HOME": str(tmp_path),
        "LIDARSCOPE": os.path.abspath(BINARY),
        "ROS_MASTER_URI": "http://127.0.0.1:11411",
        "ROS_IP": "127.0.0.1",
    }
    # The ROS modules are installed for Debian's system Python.
    command = [*UNSHARE_COMMAND, "/usr/bin/python3", "-B", ROOT / "tests" / "ros" / "scenarios.py", scenario]
    result = subprocess.run(
        command, env=environment, cwd=tmp_path, capture_output=True, text=True, timeout=180
    )
    assert result.returncode == 0, result.stdout + result.stderr
