"""Runs a Python script under a real Linux kernel in QEMU, with this machine's files read-only and no network."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
_FILE_SHARING = ("virtio_pci", "9pnet_virtio", "9p")
_MOUNT = "mount -t 9p -o trans=virtio,version=9p2000.L,msize=512000"


def _module_files(kernel, names):
    [version] = (path.name for path in (kernel / "lib/modules").iterdir())
    modprobe = shutil.which("modprobe", path=f"{os.environ['PATH']}:/usr/sbin")
    listing = subprocess.check_output(
        [modprobe, "-d", kernel, "-S", version, "--show-depends", "-a", *names], text=True
    )
    return list(dict.fromkeys(Path(line.split()[1]) for line in listing.splitlines() if line.startswith("insmod")))


def run_in_guest(devices, work, script, modules):
    """Load `modules`, a dict of their parameters by name, and run the script in `work`, which it may write to."""
    kernel, root = devices / "kernel", work / "initramfs"
    shared = [Path("/usr"), Path(sys.base_prefix), Path(sys.prefix), CHECKOUT]
    shared = [path for path in dict.fromkeys(shared) if not any(other in path.parents for other in shared)]
    root.mkdir()
    shutil.copy(shutil.which("busybox"), root)
    for name in ("bin", "lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    steps = ["mkdir -p /proc /sys /dev /tmp /out", "mount -t proc none /proc", "mount -t sysfs none /sys"]
    steps.append("mount -t devtmpfs none /dev")
    for file in _module_files(kernel, (*_FILE_SHARING, *modules)):
        shutil.copy(file, root)
        steps.append(f"insmod /{file.name} {modules.get(file.stem, '')}")
    for at, path in enumerate(shared):
        steps += [f"mkdir -p {shlex.quote(str(path))}", f"{_MOUNT},ro,cache=loose share{at} {shlex.quote(str(path))}"]
    steps.append(f"{_MOUNT} out /out")
    command = shlex.join(["env", "PATH=/usr/bin", f"PYTHONPATH={CHECKOUT}", sys.executable, str(script)])
    lines = ["#!/busybox sh", *(f"/busybox {step}" for step in steps), "cd /out", f"/busybox {command}"]
    (root / "init").write_text("\n".join([*lines, "/busybox poweroff -f", ""]))
    (root / "init").chmod(0o755)
    names = "\n".join(path.name for path in root.iterdir()).encode()
    (work / "initrd").write_bytes(
        subprocess.check_output(["cpio", "--quiet", "-o", "-H", "newc"], input=names, cwd=root)
    )

    machine = [
        "qemu-system-x86_64",
        "-cpu",
        "max",
        "-smp",
        "2",
        "-m",
        "2048",
        "-nic",
        "none",
        "-nographic",
        "-no-reboot",
    ]
    machine += ["-kernel", next(kernel.glob("boot/vmlinuz*")), "-initrd", work / "initrd"]
    machine += ["-append", "console=ttyS0 quiet panic=-1"]
    for tag, path, mode in (
        *((f"share{at}", path, ",readonly=on") for at, path in enumerate(shared)),
        ("out", work, ""),
    ):
        machine += ["-virtfs", f"local,path={path},mount_tag={tag},security_model=none,multidevs=remap{mode}"]
    done = subprocess.run(machine, stdin=subprocess.DEVNULL, capture_output=True, timeout=600, check=True)
    return done.stdout.decode(errors="replace")
