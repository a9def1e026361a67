import sys

import pytest

from tests.faults.processes import Host


def test_a_local_run_listens_on_loopback_only_and_contacts_no_one(each_unbroken):
    if each_unbroken.listening is None:
        pytest.skip("no network namespace can be made here")
    assert each_unbroken.listening
    assert each_unbroken.listening <= {"127.0.0.1", "[::1]", "[::ffff:127.0.0.1]"}
    assert each_unbroken.attempts_to_leave == 0


def test_an_attempt_to_reach_another_host_would_be_counted(host, start, tmp_path):
    Host(start, tmp_path, host).run("ip", "address", "add", "192.0.2.2/32", "dev", "lo")
    reach = "import socket; socket.socket().connect_ex(('192.0.2.2', 80))"
    host.run(sys.executable, "-c", reach)
    assert host.attempts_to_leave() > 0
