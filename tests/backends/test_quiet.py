import threading

from socp_margin_backends.quiet import quiet


def test_silence_is_only_for_the_solving_thread(capsys):
    with quiet():
        print("solver")
        other = threading.Thread(target=print, args=["user"])
        other.start()
        other.join()
    assert capsys.readouterr().out == "user\n"
