"""A QEMU guest made of Debian's kernel, busybox and weir, whose NICs end in Unix sockets."""

import re
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path

MODULES = ["irqbypass", "vfio", "vfio_iommu_type1", "vfio_virqfd", "vfio-pci-core", "vfio-pci"]
DRIVERS = ["bus_pci", "bus_vdev", "mempool_ring", "net_virtio", "net_e1000", "net_vmxnet3"]
BOOT_TIMEOUT = 600  # Emulation on a loaded machine.


def output_of(*command, **options):
    return subprocess.run(command, check=True, text=True, stdout=subprocess.PIPE, **options).stdout


def debian_kernel(cache):
    """Unpacks the kernel and its VFIO modules into `cache`, once. Nothing is installed."""
    if not cache.exists():
        needs = output_of("apt-cache", "depends", "linux-image-amd64")
        with tempfile.TemporaryDirectory(dir=cache.parent) as work:
            output_of("apt-get", "download", re.search(r"Depends: (\S+)", needs)[1], cwd=work)
            wanted = " ".join(f"'*/{module}.ko'" for module in MODULES)
            output_of("sh", "-c", "mkdir files && dpkg-deb --fsys-tarfile *.deb | tar -x -C files "
                      f"--transform 's,.*/,,' --wildcards './boot/vmlinuz*' {wanted}", cwd=work)
            Path(work, "files").rename(cache)
    return next(cache.glob("vmlinuz*"))


def make_initramfs(folder, weir, modules, files):
    """`files` maps names at the guest's root to their text; one of them is `init`."""
    tree = folder / "tree"
    library_folder = output_of("pkg-config", "--variable=libdir", "libdpdk").strip()
    plugins = [next(Path(library_folder).glob(f"dpdk/pmds-*/librte_{driver}.so.*.*"))
               for driver in DRIVERS]
    libraries = re.findall(r"(/\S+) \(0x", output_of("ldd", weir, *plugins))
    copies = {Path(path).relative_to("/"): path for path in [*plugins, *libraries]}
    copies |= {"bin/weir": weir, "bin/busybox": shutil.which("busybox")}
    copies |= {f"{name}.ko": modules / f"{name}.ko" for name in MODULES}
    placed = {}
    for name, source in copies.items():
        (tree / name).parent.mkdir(parents=True, exist_ok=True)
        # A driver that is also a library must stay one file, or it is loaded twice.
        first = placed.setdefault(Path(source).resolve(), name)
        if first == name:
            shutil.copy(source, tree / name)
        else:
            (tree / name).symlink_to(Path("/", first))
    for name, text in files.items():
        (tree / name).write_text(text)
        (tree / name).chmod(0o755)
    output_of("sh", "-c", "find . | busybox cpio -o -H newc > ../initramfs", cwd=tree)
    return folder / "initramfs"


class Guest:
    """Runs shell commands on the serial console. `cables[n]` carries the frames of NIC n."""

    def __init__(self, folder, kernel, initramfs, nics):
        self.cables, self.transcript = [], folder / "console"
        command = ["qemu-system-x86_64", "-accel", "tcg,thread=multi", "-machine", "q35",
                   "-cpu", "max", "-smp", "2", "-m", "2G", "-nodefaults", "-display", "none",
                   "-no-reboot", "-serial", "stdio", "-device", "intel-iommu,aw-bits=48",
                   "-kernel", kernel, "-initrd", initramfs,
                   "-append", "console=ttyS0 quiet panic=-1 intel_iommu=on iommu=pt"]
        self.monitor, far = socket.socketpair()
        far_ends = [far]
        command += ["-chardev", f"socket,id=monitor,fd={far.fileno()}", "-mon", "monitor"]
        for number, nic in enumerate(nics):
            near, far = socket.socketpair(socket.AF_UNIX, socket.SOCK_DGRAM)
            self.cables.append(near)
            far_ends.append(far)
            command += ["-netdev", f"dgram,id=n{number},local.type=fd,local.str={far.fileno()}",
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
