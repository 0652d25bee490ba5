import pytest

import socp_margin as sm
from socp_margin._util import memory

V1, V2, NO_LIMIT = "memory.limit_in_bytes", "memory.max", 2**63 - 4096
LIMIT = 500_000_000


def assert_limit_is_half_a_gigabyte():
    memory.require_memory(LIMIT / 8, "This", "Do less.")
    with pytest.raises(sm.InputError, match=r"about 0\.6 GB.* 0\.5 GB\. Do less"):
        memory.require_memory(1.2 * LIMIT / 8, "This", "Do less.")


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/slurm/job", {f"slurm/job/{V2}": LIMIT, f"slurm/{V2}": "max", f"other/{V2}": 1}),
        ("0::/slurm/job/step", {f"slurm/job/step/{V2}": 2 * LIMIT, f"slurm/{V2}": LIMIT}),
        ("5:cpu:/x\n4:memory:/a:b\n0::/", {f"memory/a:b/{V1}": LIMIT, f"memory/x/{V1}": 1}),
        ("4:memory:/job/step", {f"memory/job/step/{V1}": NO_LIMIT, f"memory/job/{V1}": LIMIT}),
        ("4:memory:/docker/unseen", {f"memory/{V1}": LIMIT}),
        (None, {V2: LIMIT}),
    ],
    ids=["v2", "v2 ancestor", "v1", "v1 ancestor", "container", "no proc"],
)
def test_the_tightest_control_group_binds(tmp_path, monkeypatch, membership, files):
    for name, limit in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{limit}\n")
    if membership:
        (tmp_path / "cgroup").write_text(f"{membership}\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "cgroup")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    assert_limit_is_half_a_gigabyte()


def test_a_limit_on_address_space_binds(monkeypatch):
    resource = pytest.importorskip("resource")
    limits = {resource.RLIMIT_AS: (LIMIT, resource.RLIM_INFINITY)}
    monkeypatch.setattr(resource, "getrlimit", limits.get)
    assert_limit_is_half_a_gigabyte()
