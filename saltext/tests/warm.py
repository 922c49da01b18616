"""Run Salt's programs in forks of one process that has Salt imported already.

The import costs more than most commands do. A fork runs the program's own file, in a
session of its own, and ends as any Python does. Its parent is there to report how.
"""

import atexit
import functools
import gc
import json
import os
import runpy
import signal
import socket
import subprocess
import sys
import tempfile


@functools.cache
def server():
    """Start the process to fork. It ends when the returned socket closes."""
    ours, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, __file__, str(theirs.fileno())]
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[theirs.fileno()])
    atexit.register(process.wait)
    atexit.register(ours.close)
    return ours


class Process:
    """As much of Popen as the tests need."""

    def __init__(self, command, stdout, stderr, env):
        self.channel, theirs = socket.socketpair()
        with theirs:
            socket.send_fds(server(), [b"."], [theirs.fileno(), stdout.fileno(), stderr.fileno()])
        self.channel.sendall(json.dumps([list(map(str, command)), env]).encode() + b"\n")
        self.answers = self.channel.makefile()
        self.pid = int(self.answers.readline())

    def wait(self, timeout=None):
        with self.channel, self.answers:
            self.channel.settimeout(timeout)
            return int(self.answers.readline())


def start(command, stdout, stderr, env, cold=False):
    """Start a Python program as the leader of a session, with env added to the environment."""
    env = {**os.environ, **env}
    if cold:
        command = [sys.executable, *map(str, command)]
        return subprocess.Popen(command, stdout=stdout, stderr=stderr, env=env, start_new_session=True)
    return Process(command, stdout, stderr, env)


def run(command, cold=False, **env):
    with tempfile.TemporaryFile("a+") as out, tempfile.TemporaryFile("a+") as err:
        process = start(command, out, err, env, cold)
        try:
            code = process.wait(300)
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
        out.seek(0)
        err.seek(0)
        return subprocess.CompletedProcess(command, code, out.read(), err.read())


def serve(requests):
    """Return in each fork, with the command that it is to run."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # leaves no zombies
    while fds := socket.recv_fds(requests, 1, 3)[1]:
        if os.fork() == 0:
            requests.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return launch(*fds)
        for fd in fds:
            os.close(fd)
    os._exit(0)


def launch(channel, stdout, stderr):
    with socket.socket(fileno=channel) as caller, caller.makefile() as request:
        command, env = json.loads(request.readline())
        if pid := os.fork():
            try:
                caller.sendall(b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
            finally:
                os._exit(0)
        os.setsid()
        caller.sendall(b"%d\n" % os.getpid())
    for fd, standard in ((stdout, 1), (stderr, 2)):
        os.dup2(fd, standard)
        os.close(fd)
    os.environ.clear()
    os.environ.update(env)
    return command


if __name__ == "__main__":
    gc.disable()
    import preload  # noqa: F401

    gc.freeze()  # or each fork's collector would copy all of memory
    gc.enable()
    sys.argv = serve(socket.socket(fileno=int(sys.argv[1])))
    sys.path[0] = os.path.dirname(sys.argv[0])
    runpy.run_path(sys.argv[0], run_name="__main__")
