"""The probe's own process: runs the script, or calls its `probe()`, and records what it returned or raised.

usage: execute.py FOLDER DESCRIPTOR [--started|--again WORD...], the second being the inspector's pipe. The words are
those of a Python that a command has started, or of one that needed interpreter options.
"""

import json
import os
import resource
import sys

GUEST = os.path.dirname(os.path.abspath(__file__))
# Not left to Python: PYTHONSAFEPATH turns it off, and a worker that multiprocessing spawns has the probe's path.
sys.path.insert(0, GUEST)
import _bisect_env_command as command  # noqa: E402
import _bisect_env_exceptions as exceptions  # noqa: E402
import _bisect_env_hold as hold  # noqa: E402
import _bisect_env_hooks as hooks  # noqa: E402
import _bisect_env_main as interpreter  # noqa: E402
import _bisect_env_outputs as outputs  # noqa: E402
import _bisect_env_rewrite as rewrite  # noqa: E402
import _bisect_env_said as said  # noqa: E402

sys.path[:] = [entry for entry in sys.path if os.path.realpath(entry) != os.path.realpath(GUEST)]


def call(function, offered, params):
    # type: (object, dict, dict) -> object
    """`offered` goes only to a function that names it; `params` also to one that takes any keyword."""
    import inspect

    named = inspect.signature(function).parameters
    takes_any = any(parameter.kind is parameter.VAR_KEYWORD for parameter in named.values())
    arguments = {name: value for name, value in offered.items() if name in named}
    arguments.update((name, value) for name, value in params.items() if takes_any or name in named)
    return function(**arguments)


def call_functions(path, job, out):
    # type: (str, dict, str) -> None
    name = os.path.splitext(os.path.basename(path))[0]
    module = interpreter.load(path, "_probe" if name in sys.modules else name)
    with open(os.path.join(out, "arrays"), "wb") as arrays:
        returned = {"outputs": outputs.write(call(module.probe, job["offered"], job["params"]), arrays)}
        if callable(getattr(module, "reference", None)):
            returned["reference"] = outputs.write(call(module.reference, job["offered"], job["params"]), arrays)
    names = [sorted(output["name"] for output in returned[side]) for side in sorted(returned)]
    if len(names) == 2 and not set(names[0]) & set(names[1]):
        raise ValueError("probe() returns %s and reference() returns %s: no name is in both" % tuple(names))
    with open(os.path.join(out, "returned.json"), "w") as stream:
        json.dump(returned, stream)


def list_imports(out):
    # type: (str) -> None
    """The host compiles these ahead of the next run."""
    with open(os.path.join(out, "imported"), "a", encoding="utf-8", errors="replace") as stream:
        stream.write("\n".join(name for name in list(sys.modules) if isinstance(name, str)) + "\n")


def start_tracing(folder, packages):
    # type: (str, list) -> None
    sys.path.insert(0, GUEST)
    try:
        import _bisect_env_trace as trace
    finally:
        sys.path.remove(GUEST)
    trace.install(folder, packages)


def add_search_paths(job, work):
    # type: (dict, str) -> None
    """A project comes before what is installed, here and in every child."""
    for name, paths in job.get("search_paths", {}).items():
        front = [os.path.normpath(os.path.join(work, path)) for path in paths.split(":")]
        entries = [entry for entry in os.environ.get(name, "").split(":") if entry]
        ours = [entry for entry in entries if os.path.realpath(entry) == os.path.realpath(GUEST)]
        os.environ[name] = ":".join(ours + front + [entry for entry in entries if entry not in ours])
        if name == "PYTHONPATH":
            sys.path[:0] = front


def start(job, folder, inspector):
    # type: (dict, str, int) -> list
    """The arguments that this Python is to run. Another program runs as a child, and this process ends as it did."""
    work = os.path.join(folder, "work")
    add_search_paths(job, work)
    if not job.get("command"):
        return [os.path.join(os.curdir, job["script"]) if job["script"][0] == "-" else job["script"]] + job["args"]
    words = job["command"] + job["args"]
    try:
        command.set_path()
        own = command.for_python(words)
        if own is None:
            command.end_with(command.run_child(words, folder, inspector))
        return own
    except (command.NoProgram, OSError) as error:
        sys.stderr.write(exceptions.record(error, work, os.path.join(folder, "out"), "environment"))
        sys.exit(1)


def main(folder, inspector, stage="", *given):
    # type: (str, int, str, *str) -> None
    with open(os.path.join(folder, "job.json"), encoding="utf-8") as stream:
        job = json.load(stream)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if stage == "--started":
        inspector = command.watched(inspector)
    options, words = command.split_options(given if stage else start(job, folder, inspector))
    if not interpreter.is_usual(options, words):
        os.execv(sys.executable, [sys.executable] + options + words)
    if set(options) - {"-u", "-B"}:
        again = [os.path.join(GUEST, "execute.py"), folder, str(inspector), "--again"]
        os.execv(sys.executable, [sys.executable] + options + again + words)
    run(job, words, folder, inspector)


def run(job, words, folder, inspector):
    # type: (dict, list, str, int) -> None
    work, out = os.path.join(folder, "work"), os.path.join(folder, "out")
    is_one_of_several = os.environ.pop("BISECT_ENV_INSPECTOR", None) is not None
    show = hold.install(inspector, job.get("device", "cpu"))
    if job.get("after_import"):
        hooks.install(job["after_import"])
    said.install(work, out, not job["is_function"])
    rewrite.install(work)
    if job.get("traced"):
        start_tracing(folder, job["traced"])
    pid = os.getpid()
    try:
        if job["is_function"]:
            interpreter.begin(os.path.dirname(os.path.abspath(words[0])), words)
            call_functions(os.path.abspath(words[0]), job, out)
        else:
            interpreter.run(words, work)
    except SystemExit as stop:
        if exceptions.refused_arguments(stop):
            exceptions.record(stop, work, out)
        raise
    except BaseException as error:
        # A fork's end is not the probe's, nor is that of a Python which its command has stopped listening to.
        if os.getpid() != pid or (is_one_of_several and isinstance(error, (KeyboardInterrupt, BrokenPipeError))):
            raise
        is_not_fetched = job.get("offline") and exceptions.lacks_the_network(error)
        sys.stderr.write(exceptions.record(error, work, out, "environment" if is_not_fetched else None))
        sys.exit(1)
    finally:
        if job.get("traced"):
            sys.settrace(None)
        show()  # a framework's own exit handler may give up the GPU before ours runs
        if os.getpid() == pid:
            list_imports(out)


if __name__ == "__main__":
    _this_module = sys.modules["__main__"]  # the probe takes this name, and the module must outlive that
    main(os.path.abspath(sys.argv[1]), int(sys.argv[2]), *sys.argv[3:])
