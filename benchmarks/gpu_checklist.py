"""Every check that needs a GPU. What this machine lacks is skipped by name.

    python benchmarks/gpu_checklist.py [--minutes N]

Writes gpu-checklist/result.json, which can be attached to a report. The paper's table needs GTSRB in the folder that
EDGECAPS_DATA names. With --minutes it trains for about that long, and the next call goes on from there.
"""

import argparse
import importlib.util
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from edgecaps.cli.commands.paper import UNFINISHED
from edgecaps.core.files.whole import write_whole
from edgecaps.core.model.folder import PRECISIONS
from edgecaps.machine.info import describe_machine
from edgecaps.runtime.backends.choice import tensorrt_obstacle

ROOT = Path(__file__).resolve().parents[1]


def step(lacking: str | None, *command: object) -> dict[str, Any]:
    if lacking:
        return {"status": "skipped", "reason": lacking}
    done = subprocess.run([sys.executable, "-m", *map(str, command)], cwd=ROOT, capture_output=True, text=True)
    status = {0: "passed", UNFINISHED: "unfinished"}.get(done.returncode, "failed")
    output = json.loads(done.stdout) if "--json" in command and done.stdout else done.stdout[-8000:]
    return {"status": status, "command": list(map(str, command)), "output": output, "log": done.stderr[-4000:]}


def test_results(output: Path) -> dict[str, dict[str, Any]]:
    """One entry a test. Without PyTorch, the files that import it cannot even be collected."""
    paths = ["tests/runtime", *(["tests/training"] if importlib.util.find_spec("torch") else [])]
    (junit := output / "tests.xml").unlink(missing_ok=True)
    run = step(None, "pytest", "-q", "-m", "gpu", f"--junitxml={junit}", *paths)
    results = {"pytest": run} if run["status"] == "failed" else {}
    for case in ElementTree.parse(junit).iter("testcase") if junit.exists() else ():
        outcome = next((child for child in case if child.tag in ("skipped", "failure", "error")), None)
        status = "passed" if outcome is None else "skipped" if outcome.tag == "skipped" else "failed"
        results[case.attrib["name"]] = {"status": status, "reason": "" if outcome is None else outcome.get("message")}
    return results


def torch_obstacle() -> str | None:
    if importlib.util.find_spec("torch") is None:
        return "PyTorch is not installed"
    import torch

    return None if torch.cuda.is_available() else "PyTorch sees no GPU"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--minutes", type=float)
    parser.add_argument("--output", type=Path, default=ROOT / "gpu-checklist")
    args = parser.parse_args()
    output, data = args.output.absolute(), os.environ.get("EDGECAPS_DATA")
    output.mkdir(parents=True, exist_ok=True)
    no_tensorrt, no_torch, no_data = tensorrt_obstacle(), torch_obstacle(), None if data else "EDGECAPS_DATA is not set"
    report: dict[str, Any] = {"machine": describe_machine(), "checks": {}}

    def record(name: str, result: dict[str, Any]) -> None:
        report["checks"][name] = result
        write_whole(output / "result.json", json.dumps(report, indent=1).encode())
        print(f"{result['status']:<10} {name}  {result.get('reason', '')}", flush=True)

    report["doctor"] = step(None, "edgecaps", "doctor", "--json")["output"]
    for name, result in test_results(output).items():
        record(name, result)
    record(
        "export and gate the engines",
        step(no_tensorrt, "edgecaps", "export", "--fp16", "--int8", "--frame", "1360x800", "-o", output / "export"),
    )
    for precision in PRECISIONS:  # the report's `frame` is the plain search, and its `stream` is the frame graph
        options = ("--model", output / "export", "--backend", "tensorrt", "--precision", precision, "--batch", 1)
        record(
            f"frame graph beside the plain search, {precision}",
            step(no_tensorrt, "edgecaps", "bench", *options, "--json"),
        )
    for backend, lacking, precisions in (("tensorrt", no_tensorrt, ("fp16", "int8")), ("torch", no_torch, ("fp16",))):
        chosen = ("--backend", backend, "--json")
        record(f"bench {backend}", step(lacking, "edgecaps", "bench", *chosen))
        for precision in precisions:
            command = ("edgecaps", "eval", "--data", data, "--precision", precision, *chosen)
            record(f"accuracy of {backend} {precision}", step(lacking or no_data, *command))
    limit = () if args.minutes is None else ("--minutes", args.minutes)
    record(
        "the paper's table",
        step(no_torch or no_data, "edgecaps", "paper", "--data", data, "-o", output / "paper", *limit),
    )
    statuses = [check["status"] for check in report["checks"].values()]
    print(", ".join(f"{statuses.count(name)} {name}" for name in ("passed", "failed", "skipped", "unfinished")))
    print(f"Wrote {output / 'result.json'}")
    sys.exit("failed" in statuses)


if __name__ == "__main__":
    main()
