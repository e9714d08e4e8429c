"""Prints the nearest obstacle of every scan. Run: python follow_scan.py ws://127.0.0.1:8080 Drone1.Lidar1"""

import json
import sys

from websockets.sync.client import connect

with connect(f"{sys.argv[1]}/ws?format=json&sensor={sys.argv[2]}") as stream:
    for sample in map(json.loads, stream):
        if sample["header"]["valid"]:
            ranges = [range_m for range_m in sample["scan"]["ranges"] if range_m is not None]
            print(sample["header"]["sequence"], min(ranges, default=None), sample["dropped"], flush=True)
