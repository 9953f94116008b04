# What bisect-env knows about frameworks. A file given with --matrix has the same form: its entries are laid over
# these, and any flag's name is a key there too. docs/matrix.md describes every section.
format: 1

# Where several stacks fit a probe equally well, the first wins.
stacks:
  keras-jax:
    description: Keras 3 on JAX
    imports: keras
    prefers: jax
    axis: keras>=3
    with: [jax, packaging] # Keras 3.0 to 3.3 import packaging without declaring it
    env: {KERAS_BACKEND: jax}

# The packages that provide a module, the usual one first.
imports:
  absl: absl-py
  attr: attrs
  bs4: beautifulsoup4
  cv2: [opencv-python-headless, opencv-python, opencv-contrib-python, opencv-contrib-python-headless]
  dateutil: python-dateutil
  haiku: dm-haiku
  keras: [keras, keras-nightly]
  mpl_toolkits: matplotlib
  onnxruntime: [onnxruntime, onnxruntime-gpu]
  orbax: orbax-checkpoint
  PIL: pillow
  pkg_resources: setuptools
  skimage: scikit-image
  sklearn: scikit-learn
  tensorflow: [tensorflow, tensorflow-cpu, tensorflow-gpu, tensorflow-rocm, tf-nightly, tf-nightly-cpu]
  tf_keras: [tf-keras, tf-keras-nightly]
  tree: dm-tree
  xgboost: [xgboost, xgboost-cpu]
  yaml: pyyaml

# Modules that come from the package of their own name.
same-name: [
  accelerate, chex, datasets, diffusers, einops, equinox, flax, h5py, huggingface_hub, jax, jaxlib, joblib, keras_hub,
  lightgbm, lightning, matplotlib, ml_dtypes, mpmath, networkx, numba, numpy, onnx, opt_einsum, optax, packaging,
  pandas, polars, psutil, pyarrow, pytest, pytorch_lightning, requests, safetensors, scipy, sentence_transformers,
  setuptools, six, statsmodels, sympy, tensorflow_probability, timm, tokenizers, torch, torchaudio, torchvision, tqdm,
  transformers, triton, typing_extensions, xarray,
]

# A package brings the newest release of each companion that is not newer than itself.
companions:
  jax: jaxlib # old releases of jax do not declare it, and refuse a newer one at import

# The day from which a release may run on each Python: the January after that Python came out, by when the compiled
# packages that frameworks depend on have wheels for it. 3.6 came out in December, and has a later day.
pythons:
  "3.6": 2017-04-01
  "3.7": 2019-01-01
  "3.8": 2020-01-01
  "3.9": 2021-01-01
  "3.10": 2022-01-01
  "3.11": 2023-01-01
  "3.12": 2024-01-01
  "3.13": 2025-01-01
  "3.14": 2026-01-01
  "3.15": 2027-01-01

images:
  base: debian:bookworm-slim
  # For --render-only, where no engine can be asked. An image that is not listed counts as "other".
  glibc: {"debian:bookworm-slim": "2.36", "ubuntu:22.04": "2.35", "ubuntu:24.04": "2.39", other: "2.28"}
  # What a self-contained Dockerfile takes from conda-forge to install the rest.
  micromamba: 2.9.0-0
  uv: "0.12"
