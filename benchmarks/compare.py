"""Measures lidarscope and its peers side by side, and prints the results as Markdown."""

import argparse
from collections.abc import Callable
from pathlib import Path

import frames
import interfaces
import kernels
import pages
import soak
import streams


def run_kernel_benchmark(directory: Path | None, seed: int) -> None:
    clouds = {
        f"generated {point_count // 1000}k, {order}": frames.generate_cloud(
            point_count, seed, in_firing_order=order == "firing"
        )
        for point_count in frames.FRAME_SIZES
        for order in frames.POINT_ORDERS
    }
    kernels.measure_kernels(clouds | (frames.load_clouds(directory) if directory else {}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--clouds", type=Path, help="a directory of additional PCD frames to measure")
    parser.add_argument("--seed", type=int, default=1, help="seed of the generated scenes")
    benchmarks: dict[str, Callable[[], None]] = {
        "kernels": lambda: run_kernel_benchmark(options.clouds, options.seed),
        "cpu": lambda: streams.measure_cpu(options.seed),
        "viewers": streams.measure_viewers,
        "stall": streams.measure_stalls,
        "age": pages.measure_page_latency,
        "peers-age": streams.measure_peer_latency,
        "pages": pages.measure_pages,
        "interfaces": interfaces.measure_interfaces,
    }
    default_names = list(benchmarks)
    benchmarks |= {"soak": soak.soak_server, "page-soak": soak.soak_page}
    parser.add_argument(
        "--only", nargs="+", choices=benchmarks, default=default_names, help="soak tests run only if named"
    )
    options = parser.parse_args()
    for name in options.only:
        print(f"\n## {name}\n", flush=True)
        benchmarks[name]()


if __name__ == "__main__":
    main()
