"""QEMU guests made of Debian's kernel, busybox and programs of this machine."""

import re
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

# Each in the order of loading.
VFIO = ["irqbypass", "vfio", "vfio_iommu_type1", "vfio_virqfd", "vfio-pci-core", "vfio-pci"]
VIRTIO_NET = ["virtio_ring", "virtio", "virtio_pci_modern_dev", "virtio_pci_legacy_dev",
              "virtio_pci", "failover", "net_failover", "virtio_net"]
SOFT_ROCE = [*VIRTIO_NET, "crc32_generic", "udp_tunnel", "ip6_udp_tunnel", "ib_core", "ib_uverbs",
             "rdma_rxe", "configfs", "ib_cm", "iw_cm", "rdma_cm", "rdma_ucm"]
BOOT_TIMEOUT = 600  # Emulation on a loaded machine.

SHELL = """stty -echo
dmesg -n 1
echo '<booted>'
while read -r command; do eval "$command"; echo "<exit $?>"; done
"""


def output_of(*command, **options):
    done = subprocess.run(command, text=True, stdout=subprocess.PIPE, **options)
    assert done.returncode == 0, f"{command} exited with {done.returncode}:\n{done.stdout[-8000:]}"
    return done.stdout


def debian_kernel(cache):
    """Unpacks the kernel and the modules above into `cache`, once. Nothing is installed."""
    modules = [*VFIO, *SOFT_ROCE, "tun"]
    if not all((cache / f"{module}.ko").exists() for module in modules):
        shutil.rmtree(cache, ignore_errors=True)
        needs = output_of("apt-cache", "depends", "linux-image-amd64")
        with tempfile.TemporaryDirectory(dir=cache.parent) as work:
            output_of("apt-get", "download", re.search(r"Depends: (\S+)", needs)[1], cwd=work)
            wanted = " ".join(f"'*/{module}.ko'" for module in modules)
            output_of("sh", "-c", "mkdir files && dpkg-deb --fsys-tarfile *.deb | tar -x -C files "
                      f"--transform 's,.*/,,' --wildcards './boot/vmlinuz*' {wanted}", cwd=work)
            Path(work, "files").rename(cache)
    return next(cache.glob("vmlinuz*"))


def dpdk_plugins(*drivers):
    folder = Path(output_of("pkg-config", "--variable=libdir", "libdpdk").strip())
    return [next(folder.glob(f"dpdk/pmds-*/librte_{driver}.so.*.*")) for driver in drivers]


def make_initramfs(folder, modules, programs=(), libraries=(), files=(), then=SHELL):
    """Packs `folder`/tree. Programs go to /bin, libraries keep their paths, and both bring what
    they link to. `files` maps paths to text. Init loads the modules and `then` runs that script."""
    tree = folder / "tree"
    linked = re.findall(r"(/\S+) \(0x", output_of("ldd", *programs, *libraries))
    copies = {Path(path).relative_to("/"): path for path in [*libraries, *linked]}
    copies |= {f"bin/{Path(path).name}": path for path in [*programs, shutil.which("busybox")]}
    copies |= {module.name: module for module in modules}
    placed = {}
    for name, source in copies.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        # A driver that is also a library must stay one file, or it is loaded twice.
        first = placed.setdefault(Path(source).resolve(), name)
        if first == name:
            shutil.copy(source, tree / name)
        else:
            (tree / name).symlink_to(Path("/", first))
    init = f"""#!/bin/busybox sh
/bin/busybox mkdir -p /proc /sys /dev /tmp /var/run
/bin/busybox --install -s /bin
mount -t proc proc /proc; mount -t sysfs sysfs /sys; mount -t devtmpfs dev /dev
for module in {' '.join(module.name for module in modules)}; do insmod /$module; done
{then}"""
    for name, text in {"init": init, **dict(files)}.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        (tree / name).write_text(text)
        (tree / name).chmod(0o755 if text.startswith("#!") else 0o644)
    output_of("sh", "-c", "find . | busybox cpio -o -H newc -R 0:0 > ../initramfs", cwd=tree)
    return folder / "initramfs"


class Guest:
    """Runs shell commands on the serial console. `cables[n]` carries the frames of NIC n, unless
    it has one of `taps`. Those are in the network namespace that `prefix` enters."""

    def __init__(self, folder, kernel, initramfs, nics, taps=(), prefix=(), cpus=2):
        self.cables, self.transcript = [], folder / "console"
        command = [*prefix, "qemu-system-x86_64", "-accel", "tcg,thread=multi", "-machine", "q35",
                   "-cpu", "max", "-smp", str(cpus), "-m", f"{cpus}G", "-nodefaults",
                   "-display", "none", "-no-reboot", "-serial", "stdio",
                   "-device", "intel-iommu,aw-bits=48", "-kernel", kernel, "-initrd", initramfs,
                   # On a busy machine, ticks come too late for the kernel's check of its timer.
                   "-append", "console=ttyS0 quiet panic=-1 no_timer_check intel_iommu=on iommu=pt"]
        self.monitor, far = socket.socketpair()
        far_ends = [far]
        command += ["-chardev", f"socket,id=monitor,fd={far.fileno()}", "-mon", "monitor"]
        for number, nic in enumerate(nics):
            if taps:
                # Without the header that carries offloads, the guest finishes its checksums.
                backend = f"tap,ifname={taps[number]},script=no,downscript=no,vnet_hdr=off"
            else:
                near, far = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
                self.cables.append(near)
                far_ends.append(far)
                backend = f"dgram,local.type=fd,local.str={far.fileno()}"
            command += ["-netdev", f"{backend},id=n{number}",
                        "-device", f"{nic},id=nic{number},netdev=n{number},romfile="]
        with self.transcript.open("wb") as console:
            self.process = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=console, stderr=console, bufsize=0,
                pass_fds=[far.fileno() for far in far_ends])
        for far in far_ends:
            far.close()
        self.read_up_to = 0

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.communicate()
        for cable in [*self.cables, self.monitor]:
            cable.close()

    def set_link(self, nic, up):
        self.monitor.sendall(f"set_link nic{nic} {'on' if up else 'off'}\n".encode())

    def expect(self, pattern, timeout=BOOT_TIMEOUT):
        """Returns the console's text up to `pattern`, and the match."""
        deadline = time.monotonic() + timeout
        while True:
            text = self.transcript.read_bytes().decode(errors="replace")[self.read_up_to:]
            if match := re.search(pattern, text):
                self.read_up_to += match.end()
                return text[:match.start()], match
            assert self.process.poll() is None, f"the guest ended:\n{text}"
            assert time.monotonic() < deadline, f"no {pattern!r} on the console:\n{text}"
            time.sleep(0.1)

    def run(self, command, status=0):
        self.process.stdin.write(f"{command}\n".encode())
        output, match = self.expect(r"<exit (\d+)>")
        assert int(match[1]) == status, f"`{command}` exited with {match[1]}:\n{output}"
        return output
