"""Loads the latest revolution. Run: python fetch_cloud.py http://127.0.0.1:8080 Drone1.Lidar1"""

import io
import sys
from urllib.request import urlopen

import numpy as np

with urlopen(f"{sys.argv[1]}/api/sensors/{sys.argv[2]}/cloud.npy?frame=world") as response:
    points = np.load(io.BytesIO(response.read()))[:, :3]
print(len(points), "points, the highest at", points[:, 2].max(), "m")
