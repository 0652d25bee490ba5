from tests.support import BACKENDS


def test_demo(run):
    ran = run("demo")
    assert ran.status == 0
    assert f"All {len(BACKENDS)} backends agree" in ran.out
    assert ran.out.count("optimal  4.89613") == len(BACKENDS)


def test_backends(run):
    ran = run("backends")
    assert ran.status == 0
    lines = [line.split()[:2] for line in ran.out.splitlines()]
    assert all([name, "ready"] in lines for name in BACKENDS)
