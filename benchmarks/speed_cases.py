"""The searches that speed.py times."""

from dataclasses import dataclass
from pathlib import Path

PROBES = Path(__file__).with_name("speed_probes")


@dataclass(frozen=True)
class Case:
    probe: Path
    package: str
    releases: str
    flags: tuple[str, ...]
    python: str
    """By hand, this one Python and `beside` serve every release, as if the user knew that beforehand."""
    beside: tuple[str, ...]


CASES = {
    "keras": Case(
        PROBES / "keras_gru.py",
        "keras",
        ">=3.0.0,<=3.16.0",
        ("--with", "jax", "--with", "packaging", "--env", "KERAS_BACKEND=jax", "--quick"),
        "python3.11",
        ("jax", "packaging"),
    ),
    "light": Case(PROBES / "kmeans.py", "scikit-learn", ">=0.24.0,<=1.6.1", (), "python3.9", ("numpy<2",)),
    "heavy": Case(
        PROBES / "attention.py", "torch", ">=2.1.0,<=2.16.0", ("--with", "numpy"), "python3.11", ("numpy<2",)
    ),
}
