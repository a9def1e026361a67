"""Real processes for the fault tests, and hosts with no route out to run them on."""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import psutil

ROOT = Path(__file__).parents[2]
PATIENCE = 600
_KEPT = ("LANG", "LD_LIBRARY_PATH", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "ORCHARD_CACHE")


def wait_for(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"still waiting after {seconds} s"
        time.sleep(0.05)
    return found


def python(module, *arguments):
    return [sys.executable, "-m", module, *map(str, arguments)]


class Process:
    """A command in a session of its own, by which all that it starts can be found and ended.

    It gets a user's bare environment: pytest's and CI's variables would turn telemetry off.
    """

    def __init__(self, command, folder, host=None, **variables):
        environment = {name: os.environ[name] for name in _KEPT if name in os.environ}
        environment |= {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": str(Path.home()),
            "PYTHONPATH": os.pathsep.join(filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])),
            **{name: str(value) for name, value in variables.items()},
        }
        self._log = folder / f"output-{time.monotonic_ns()}.txt"
        with self._log.open("w") as log:
            self.popen = subprocess.Popen(
                [*(host.entry(folder) if host else ()), *map(str, command)],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                # A shell has its background jobs ignore Ctrl-C, and that is inherited.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )

    @property
    def output(self):
        return self._log.read_text(errors="replace")

    def until(self, condition):
        """Wait, while the command still runs, for a condition or for some words in its output."""
        met = condition if callable(condition) else lambda: condition in self.output
        wait_for(lambda: met() or self.popen.poll() is not None)
        assert met(), self.output

    def ends(self, status=0, seconds=PATIENCE):
        assert self.popen.wait(seconds) == status, self.output
        assert "Traceback" not in self.output, self.output
        return self.output

    def family(self):
        members = []
        for each in psutil.process_iter():
            with suppress(OSError, psutil.Error):
                if os.getsid(each.pid) == self.popen.pid and each.status() != psutil.STATUS_ZOMBIE:
                    members.append(each)
        return members

    def leaves_no_orphans(self):
        wait_for(lambda: not self.family(), 60)

    def kill_family(self):
        while members := self.family():
            for each in members:
                with suppress(psutil.Error):
                    each.kill()
        self.popen.wait()


class Host:
    """A network and mount namespace. Hosts made `beside` one can be wired to it."""

    def __init__(self, start, folder, beside=None):
        self._user = [] if os.geteuid() == 0 else ["--user", "--preserve-credentials"]
        own_user = ["--map-root-user"] if self._user and not beside else []
        hold = "ip link set lo up && echo ready && exec sleep 3600"
        holder = start(["unshare", *own_user, "--net", "--mount", "sh", "-c", hold], host=beside)
        holder.until("ready")
        self.pid, self._folder = holder.popen.pid, folder

    @staticmethod
    def possible():
        user = [] if os.geteuid() == 0 else ["--map-root-user"]
        command = ["unshare", *user, "--net", "--mount", "ip", "link", "set", "lo", "up"]
        try:
            return subprocess.run(command, capture_output=True).returncode == 0
        except OSError:
            return False

    def entry(self, folder):
        return [
            "nsenter",
            f"--target={self.pid}",
            *self._user,
            "--net",
            "--mount",
            f"--wd={folder}",
        ]

    def run(self, *command):
        command = [*self.entry(self._folder), *map(str, command)]
        return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout

    def hide(self, *folders):
        for folder in folders:
            self.run("mount", "-t", "tmpfs", "hidden", folder)

    def attempts_to_leave(self):
        """The kernel's count of packets and connections for an address that is not here."""
        net = Path(f"/proc/{self.pid}/net")
        rows = [line.split() for line in (net / "snmp").read_text().splitlines()]
        counts = {
            f"{names[0]}{name}": value
            for names, values in zip(rows[::2], rows[1::2], strict=True)
            for name, value in zip(names, values, strict=True)
        }
        if (net / "snmp6").exists():
            counts |= dict(line.split() for line in (net / "snmp6").read_text().splitlines())
        # The last counts name look-ups, on a machine whose resolver is on loopback.
        return sum(
            int(counts.get(n, 0)) for n in ("Ip:OutNoRoutes", "Ip6OutNoRoutes", "Udp:NoPorts")
        )

    def listening(self):
        return {line.split()[3].rpartition(":")[0] for line in self.run("ss", "-Hltn").splitlines()}
