"""Recording onto the kernel's NFS server, and reading through a second mount, all inside a guest."""

import json
import os
import re
from pathlib import Path

import pytest

from guest import in_guest
from harness import MPICH, TESTS, collapse, need
from recording import RATE

MODULES = "sunrpc nfs_localio grace lockd nfs_acl auth_rpcgss nfsd nfs nfsv3 dns_resolver nfsv4"
VERSIONS = ["3", "4.2"]


def with_nfs(version, script, *arguments):
    """Runs a script in which $node and $login are one folder as two hosts see it. The guest's clock is counted. Its
    idle time is real, or else the clock would leap whenever the guest waits for a file of this machine."""
    need(Path(os.environ.get("MPISAMPLE_TEST_NFS", "/var/tmp/mpisample-nfs")) / "usr/sbin/rpc.nfsd")
    script = f"node=/run/nfs/node login=/run/nfs/login; {script}"
    output = in_guest("6.1", [TESTS / "with-nfs", version, "bash", "-c", script, "bash", *arguments], shift=2,
                      seconds=1800, sleep="on", modules=MODULES)
    print(output)
    return output


def read_json(name):
    return json.loads(Path(name).read_text())


@pytest.mark.parametrize("version", VERSIONS)
def test_a_running_rank_is_read_from_another_host(version):
    """The control is a plain writer. The reader has cached that it saw no folder before the job began."""
    output = with_nfs(version, """
        cd $login && mpisample-report hang; cd "$OLDPWD"
        mpisample -o $node/mpisample.data sleep 10 &
        (echo written; sleep 10) | dd of=$node/control bs=1 status=none &
        for look in 1 2; do sleep 4; (cd $login && mpisample-report hang --json) >$look.json; done
        echo "control: $(wc -c <$login/control) bytes"
        wait
    """)
    assert "control: 0 bytes" in output
    first, second = read_json("1.json"), read_json("2.json")
    assert first["age_s"] < 2 and second["age_s"] < 2 and second["as_of_s"] > first["as_of_s"] + 3


def test_ranks_of_a_large_job_take_turns():
    """Eight of 10,000 ranks push every 20 s, each at its own time, and SIGKILL loses nothing that awaited its turn."""
    output = with_nfs("3", """
        # A push is one stable WRITE. Each WRITE of the kernel's own writeback is followed by a COMMIT.
        pushes() { awk '$1 == "proc3" { print $10 - $24 }' /proc/net/rpc/nfsd; }
        for rank in 0 1 2 3 4 5 6 7; do
            PMI_RANK=$rank PMI_SIZE=10000 mpisample -o $node/data --run-name job --keep-binaries 0 sleep 1000 &
        done
        for second in $(seq 23); do echo "pushes $(pushes)"; sleep 1; done
        mpisample-report hang --json $login/data >live.json
        sleep 1; kill -KILL $(jobs -p); wait
        mpisample-report hang --json $login/data >killed.json
    """)
    pushes = [int(count) for count in re.findall(r"pushes (\d+)", output)]
    assert 8 <= pushes[-1] - pushes[0] <= 11
    assert max(after - before for before, after in zip(pushes, pushes[1:])) <= 2
    live, killed = read_json("live.json"), read_json("killed.json")
    assert len(live["ranks"]) == 8 and not any(rank["unknown"] or rank["ended"] for rank in live["ranks"])
    assert 10 < live["age_s"] < 23 and killed["age_s"] < 3


def test_a_server_that_stops_answering_holds_up_neither_program_nor_samples(build):
    output = with_nfs("4.2", """
        mpisample -o $node/data sh -c 'sleep 3; : >ready; sleep 3; "$0" computes 0.5; : >computed; sleep 200' "$1" &
        until [ -e ready ]; do sleep 0.2; done
        ip link set server down; sleep 30; ls computed; ip link set server up
        wait; cp -r $login/data mpisample.data
    """, build("record/workloads.c"))
    profile = collapse()
    assert "computed\n" in output and "cannot access" not in output and "mpisample:" not in output
    assert profile.count("main", "computes") == pytest.approx(RATE / 2, rel=0.1)
    assert "incomplete" not in profile.messages


def test_a_deadlock_is_seen_from_another_host(build):
    with_nfs("4.2", """
        "${@:2}" mpisample -o $node/data "$1" deadlock &
        for look in $(seq 20); do
            sleep 2
            mpisample-report hang --json $login/data >hang.json && grep -q deadlock hang.json && break
        done
        kill $!; wait
    """, build("waits.c", mpi=MPICH), *MPICH.mpirun(3))
    hang = read_json("hang.json")
    assert sorted(hang["cycle"]) == [1, 2]


def test_runs_from_two_hosts_share_their_copies(build):
    output = with_nfs("3", """
        cp "$1" app
        for host in node login; do mpisample -o /run/nfs/$host/data --run-name $host ./app; done
        echo "shared: $(find /run/nfs/export/data/login/binaries -type f -links 2 | wc -l)"
        rm -r app $node/data/node
        cp -r $node/data mpisample.data
    """, build("names.c", "-g"))
    assert "shared: 0" not in output and not list(Path().rglob(".nfs*"))
    assert collapse().count("main", "a", "kernel") > 0
