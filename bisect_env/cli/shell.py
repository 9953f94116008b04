"""`shell`."""

from dataclasses import replace

from bisect_env.cli import terminal
from bisect_env.cli.parser import Call
from bisect_env.errors import UsageError
from bisect_env.investigate.bench import open_bench
from bisect_env.investigate.points import cell_at
from bisect_env.investigate.question import ask
from bisect_env.model.run import Leg, Setup
from bisect_env.trials.jobs import job_for


def main(call: Call) -> int:
    if len(call.at) > 1:
        raise UsageError("shell takes one --at")
    with open_bench(ask(call.subject, call.args, call.flags, call.matrix), terminal.err) as bench:
        cell = cell_at(bench, bench.backend.target, call.at[0])
        setup, probe = Setup(bench.locks.of(cell), cell.env), bench.question.probe
        bench.backend.runtime(setup.lock)
        terminal.err(
            f"{cell.axis} {cell.value} on Python {setup.lock.python} ({bench.backend.name}),"
            f" in a copy of {probe.script} and its data. Changes are lost on exit."
        )
        job = job_for(probe, setup, Leg(bench.device.kind), bench.supplies)
        with bench.cache.scratch() as folder:
            return bench.backend.shell(setup.lock, replace(job, gpu=next(iter(bench.backend.gpus), job.gpu)), folder)
