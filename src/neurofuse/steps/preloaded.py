"""Jobs, forked from one process that has loaded the libraries. Loading can take most of a job's time.

Snakemake still starts a command for each job. The command asks for the fork, and stands for it: each ends
with the other. Where no such process answers, as on a cluster's node, the command does the work itself.
"""

import fcntl
import gc
import json
import os
import select
import socket
import sys
from contextlib import suppress
from functools import cache
from typing import NoReturn

STARTED = b"s"
SIMULATION, IMAGING, ANALYSIS, METHODS, AS_THEY_ARE = b"d", b"i", b"a", b"m", b"n"
_LIBRARIES_OF_STEPS = {"simulate": SIMULATION, "scan": IMAGING, "method": METHODS, "analysis": ANALYSIS}
# These come last, when most of what they import is there.
_LIBRARIES_OF_STEPS |= dict.fromkeys(("apply_models", "pages", "patient_pages"), AS_THEY_ARE)


def hand_over() -> None:
    """Have this command's job done by a fork, and exit with its status. Returns if no fork starts."""
    libraries = _LIBRARIES_OF_STEPS.get("".join(sys.argv[1:2]).partition(".")[0])
    if not libraries or not (address := os.getenv("NEUROFUSE_PRELOADED")):
        return
    lifeline, _held_until_exit = os.pipe()
    with socket.socket(socket.AF_UNIX) as fork:
        try:
            fork.connect(address)
            socket.send_fds(fork, [libraries], [sys.stdout.fileno(), sys.stderr.fileno(), lifeline])
            fork.sendall(json.dumps([sys.argv, os.getcwd(), dict(os.environ)]).encode() + b"\n")  # noqa: PTH109
            if not fork.recv(1):
                return
        except OSError:
            return
        status = fork.recv(1)
    sys.exit(status[0] if status else "Error: the job crashed or was killed, perhaps for lack of memory.")


def serve(listener: socket.socket) -> None:
    """Until standard input closes, which it does however the run ends."""
    with suppress(KeyboardInterrupt):
        while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
            _collect_forks(os.WNOHANG)
            with listener.accept()[0] as command:
                _load_libraries(command.recv(1, socket.MSG_PEEK))
                if os.fork() == 0:
                    listener.close()
                    _work_for(command)
    listener.close()
    _collect_forks(0)


@cache
def _load_libraries(libraries: bytes) -> None:
    from neurofuse.steps.command_line import use_one_thread

    use_one_thread()
    if libraries == AS_THEY_ARE:
        return
    gc.disable()
    {SIMULATION: _load_simulation, IMAGING: _load_imaging, ANALYSIS: _load_analysis, METHODS: _load_methods}[
        libraries
    ]()
    gc.freeze()  # or each fork's search for garbage would copy the memory that they share
    gc.enable()


def _load_simulation() -> None:
    from neurofuse.simulation import phantom, subject  # noqa: F401

    phantom.ventricle_flow()


def _load_imaging() -> None:
    from neurofuse.imaging import precompile
    from neurofuse.imaging.atlas import template
    from neurofuse.imaging.pet.alignment import template_sources
    from neurofuse.imaging.stages import anatomy, measurement, pet, preparation, quantification  # noqa: F401

    precompile.main()
    template_sources()
    template.keep_for_every_scan()


def _load_analysis() -> None:
    from neurofuse.evaluation import publish  # noqa: F401
    from neurofuse.evaluation.statistics import classification, regions, survival  # noqa: F401
    from neurofuse.steps import analysis  # noqa: F401


def _load_methods() -> None:
    """A first fit starts Numba and reads the compiled solvers, which takes as long as twenty more."""
    from neurofuse.models import precompile
    from neurofuse.steps import method  # noqa: F401

    _load_analysis()
    precompile.main()


def _collect_forks(options: int) -> None:
    with suppress(ChildProcessError):
        while os.waitpid(-1, options)[0]:
            pass


def _work_for(command: socket.socket) -> NoReturn:
    status = 1
    try:
        _take_the_place_of(command)
        command.sendall(STARTED)
        status = _run_job()
        command.sendall(bytes([status]))
    finally:
        os._exit(status)


def _take_the_place_of(command: socket.socket) -> None:
    import tempfile

    output, errors, lifeline = socket.recv_fds(command, 1, 3)[1]
    os.dup2(output, sys.stdout.fileno())
    os.dup2(errors, sys.stderr.fileno())
    # When the command dies, the pipe closes, and the signal that this raises ends even compiled code.
    fcntl.fcntl(lifeline, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(lifeline, fcntl.F_SETFL, os.O_ASYNC)
    with command.makefile() as lines:
        sys.argv, folder, environment = json.loads(lines.readline())
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    tempfile.tempdir = None


def _run_job() -> int:
    """Errors are printed as the interpreter would print them."""
    import traceback

    from neurofuse.steps.command_line import main

    try:
        main()
    except SystemExit as refusal:
        print(refusal, file=sys.stderr)
    except BaseException:
        traceback.print_exc()
    else:
        return 0
    finally:
        sys.stdout.flush()
        sys.stderr.flush()
    return 1


if __name__ == "__main__":
    serve(socket.socket(fileno=int(sys.argv[1])))
