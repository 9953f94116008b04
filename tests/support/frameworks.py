"""Empty wheels with the names, numbers and requirements of the real frameworks, so that the bundled facts apply."""

from support.shop import Shop

CUDNN = {
    "11": ["8.5.0.96", "8.6.0.163", "8.9.6.50"],
    "12": ["8.9.6.50", "8.9.7.29", "9.0.0.312", "9.1.0.70", "9.5.1.17", "9.10.2.21", "9.19.0.56"],
    "13": ["9.19.0.56", "9.19.1.2", "9.28.1.4"],
}


def nvidia(shop: Shop) -> None:
    for cuda, releases in CUDNN.items():
        for release in releases:
            day = {"9.5": "2024-11-01", "9.1": "2024-04-01"}.get(release.rsplit(".", 2)[0], "2025-06-01")
            brings = ["nvidia-cublas-cu11"] if cuda == "11" else []
            shop.add(f"nvidia-cudnn-cu{cuda} {release}", "2023-01-01" if release < "9.1" else day, brings)
    shop.add("nvidia-cublas-cu11 11.11.3.6", "2022-10-01")
    shop.add("nvidia-cuda-nvcc-cu11 11.8.89", "2022-10-01")
    for name, release, day in [
        ("nvidia-cuda-runtime-cu12", "12.1.105", "2023-04-01"),
        ("nvidia-cuda-runtime-cu12", "12.4.127", "2024-04-01"),
        ("nvidia-cuda-runtime-cu12", "12.8.90", "2025-03-01"),
        ("nvidia-cuda-runtime", "13.0.96", "2025-09-01"),
    ]:
        shop.add(f"{name} {release}", day)
        pin = f"{name}=={release}; extra == 'cudart'"
        shop.add(f"cuda-toolkit {release.rpartition('.')[0]}.1", "2025-10-01", [pin], extras=["cudart"])


def torch(shop: Shop) -> None:
    nvidia(shop)
    shop.add("sympy 1.0", "2020-01-01")
    shop.add("triton 3.0", "2020-01-01")
    shop.add("torch 1.12.1", "2022-08-05", pythons=["3.10"])
    for release, day, runtime, cudnn in [
        ("2.4.1", "2024-09-04", "-cu12==12.1.105", "12==9.1.0.70"),
        ("2.5.1", "2024-10-29", "-cu12==12.4.127", "12==9.1.0.70"),
        ("2.10.0", "2026-01-21", "-cu12==12.8.90", "12==9.10.2.21"),
        ("2.11.0", "2026-03-23", "==13.0.96", "13==9.19.0.56"),
        ("2.16.0", "2026-12-01", "==13.0.96", "13==9.28.1.4"),
    ]:
        needs = ["sympy", "triton", f"nvidia-cuda-runtime{runtime}", f"nvidia-cudnn-cu{cudnn}"]
        shop.add(f"torch {release}", day, needs, ["3.11", "3.12"])


def jax(shop: Shop) -> None:
    nvidia(shop)
    for release, day in [("0.4.20", "2023-11-03"), ("0.4.30", "2024-06-18"), ("0.8.0", "2025-10-15")]:
        needs = [f"jax-cuda{cuda}-plugin=={release}; extra == 'cuda{cuda}'" for cuda in (12, 13)]
        needs += [
            f"{each}; extra == 'cuda12-pip'" for each in (f"jaxlib=={release}+cuda12.cudnn89", "nvidia-cudnn-cu12")
        ]
        shop.add(f"jax {release}", day, needs, extras=["cuda12", "cuda13", "cuda12-pip"])
        shop.add(f"jaxlib {release}", day, pythons=["3.11", "3.12"])
        if release != "0.4.20":
            shop.add(
                f"jax-cuda12-plugin {release}", day, ["nvidia-cuda-runtime-cu12>=12.1", "nvidia-cudnn-cu12>=9,<10"]
            )
    shop.add("jax-cuda13-plugin 0.8.0", "2025-10-15", ["nvidia-cuda-runtime", "nvidia-cudnn-cu13"])


def tensorflow(shop: Shop) -> None:
    nvidia(shop)
    extra = [
        f"{pin}; extra == 'and-cuda'" for pin in ("nvidia-cudnn-cu12==8.9.7.29", "nvidia-cuda-runtime-cu12==12.1.105")
    ]
    for release, day, python in [
        ("1.15.0", "2019-10-16", "3.7"),
        ("2.4.4", "2021-11-01", "3.8"),
        ("2.5.3", "2022-02-02", "3.8"),
        ("2.13.0", "2023-07-05", "3.11"),
        ("2.16.1", "2024-03-08", "3.11"),
        ("2.17.0", "2024-07-11", "3.11"),
    ]:
        shop.add(f"tensorflow {release}", day, extra, [python], extras=["and-cuda"])
        if release != "2.5.3":
            shop.add(f"tensorflow-cpu {release}", day, pythons=[python])
    shop.add("tensorflow-gpu 1.15.0", "2019-10-16", pythons=["3.7"])
    shop.add("tensorflow-rocm 2.13.0.570", "2023-10-01", pythons=["3.11"])
    shop.add("tf-keras 2.16.0", "2024-03-20", ["tensorflow>=2.16,<2.17"])
    shop.add("tf-keras 2.17.0", "2024-07-11", ["tensorflow>=2.17,<2.18"])
