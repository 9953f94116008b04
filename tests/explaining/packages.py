"""Two releases of a made-up library: one planted fault among harmless changes of the kinds that real releases have."""

import random
from dataclasses import dataclass

STEPS = 7
FAULTS = ("one edit", "guilty only together", "each enough alone", "a constant", "an override")


@dataclass
class Step:
    number: int
    name: str
    module: str
    variable: str = "y"
    extra: str = ""
    decorator: str = ""
    option: str = ""

    @property
    def source(self):
        y, option = self.variable, f", {self.option}=0" if self.option else ""
        lines = [f"{y} = x * {self.number + 2} + SHIFT", self.extra, f"{y} = {y} % 1009", f"return {y}"]
        return f"{self.decorator}def {self.name}(x, seen{option}):\n" + "".join(
            f"    {each}\n" for each in lines if each
        )


def files(steps, shift=1, override=""):
    found = {"lib/base.py": "class Base:\n    def finish(self, x):\n        return x\n"}
    for module in {step.module for step in steps}:
        own = "\n\n".join(step.source for step in steps if step.module == module)
        head = f"SHIFT = {shift if module == 'first' else 1}\n\n\n"
        passes = "def passes(f):\n    return lambda *given, **named: f(*given, **named)\n\n\n" * ("@passes" in own)
        found[f"lib/{module}.py"] = head + passes + own
    imports = "".join(f"from lib.{step.module} import {step.name}\n" for step in steps)
    calls = "".join(
        f"    def stage{step.number}(self, x, seen):\n"
        f"        return {step.name}(x, seen{f', {step.option}=1' if step.option else ''})\n\n"
        for step in steps
    )
    body = "".join(f"    x = model.stage{step.number}(x, seen)\n" for step in steps)
    found["lib/__init__.py"] = (
        f"from lib.base import Base\n{imports}\n\nclass Model(Base):\n{calls}{override}\n"
        f"def value():\n    model, x, seen = Model(), 3, set()\n{body}    return model.finish(x)\n"
    )
    return found


def releases(seed):
    """The good files, the bad files, and the names of the guilty definitions."""
    luck = random.Random(seed)
    modules = ["first", *(luck.choice(["first", "second"]) for _ in range(STEPS - 1))]
    good, bad = ([Step(at, f"step{at}", module) for at, module in enumerate(modules)] for _ in range(2))
    fault = FAULTS[seed % len(FAULTS)]
    one, other = sorted(luck.sample(bad, 2), key=lambda step: step.number)
    planted = {"one edit": [one], "guilty only together": [one, other], "each enough alone": [one, other]}.get(
        fault, []
    )
    for step in bad:
        changes = luck.sample(["variable", "name", "module", "decorator", "option"], 2)
        if "variable" in changes:
            step.variable = "result"
        if "name" in changes:
            step.name = f"apply_{step.name}"
        if "module" in changes and step.number and fault != "a constant":
            step.module = "moved"
        if "decorator" in changes:
            step.decorator = "@passes\n"
        if "option" in changes and step not in planted:
            step.option = "hint"
    for step in planted:
        step.extra = f"{step.variable} += 1"
    if fault == "guilty only together":
        one.extra, other.extra = "seen.add(1)", f"{other.variable} += len(seen)"
    override = "    def finish(self, x):\n        return x + 1\n\n" * (fault == "an override")
    guilty = {"a constant": {"SHIFT"}, "an override": {"Model.finish"}}.get(fault, {step.name for step in planted})
    return files(good), files(bad, 2 if fault == "a constant" else 1, override), guilty
