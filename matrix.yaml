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
  keras-torch:
    description: Keras 3 on PyTorch
    imports: keras
    prefers: torch
    axis: keras>=3
    with: [torch, packaging]
    env: {KERAS_BACKEND: torch}
  keras-tensorflow:
    description: Keras 3 on TensorFlow
    imports: keras
    prefers: tensorflow
    axis: keras>=3
    with: [tensorflow, packaging]
    env: {KERAS_BACKEND: tensorflow}
  tensorflow:
    description: TensorFlow, with the Keras that it brings
    imports: tensorflow
    axis: tensorflow>=1.15
  tf-keras:
    description: TensorFlow with Keras 2 as tf.keras
    imports: tf_keras
    prefers: tensorflow
    axis: tensorflow>=2.15
    with: [tf-keras]
    env: {TF_USE_LEGACY_KERAS: "1"}
  torch:
    description: PyTorch
    imports: torch
    axis: torch>=1.0
  jax:
    description: JAX
    imports: jax
    axis: jax>=0.4.18 # the index no longer has the jaxlib of most earlier releases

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

frameworks:
  tensorflow:
    packages:
      tensorflow-cpu: []
      tensorflow-gpu: cuda
      tensorflow-rocm: rocm
      tf-nightly: cuda
      tf-nightly-cpu: []
    environment:
      cuda: {TF_FORCE_GPU_ALLOW_GROWTH: "true"}
      rocm: {TF_FORCE_GPU_ALLOW_GROWTH: "true"}
    switches:
      - &no-tf32 {devices: cuda, env: {NVIDIA_TF32_OVERRIDE: "0"}, source: NVIDIA's documentation (second-hand)}
      - name: TF32 off (enable_tensor_float_32_execution(False))
        versions: ">=2.4"
        devices: cuda
        after-import: {tensorflow: tensorflow.config.experimental.enable_tensor_float_32_execution(False)}
        source: config.py in the wheel
      - {versions: ">=2.5", env: {TF_ENABLE_ONEDNN_OPTS: "0"}, source: Intel Neural Compressor's README (second-hand)}
      - {versions: ">=1.14,<2.8", devices: cuda, env: {TF_CUDNN_DETERMINISTIC: "1"}, source: NVIDIA/framework-reproducibility}
      - {versions: ">=2.1,<2.8", env: {TF_DETERMINISTIC_OPS: "1"}, source: NVIDIA/framework-reproducibility}
      - name: tf.config.experimental.enable_op_determinism()
        versions: ">=2.8"
        after-import: {tensorflow: tensorflow.config.experimental.enable_op_determinism()}
        source: NVIDIA/framework-reproducibility
      - {versions: ">=2.16", needs: tf-keras, env: {TF_USE_LEGACY_KERAS: "1"}, source: lazy_loader.py in the wheel}
      - &miopen {devices: rocm, env: {MIOPEN_DEBUG_CONVOLUTION_DETERMINISTIC: "1"}, source: MIOpen's documentation}

  torch:
    switches:
      - *no-tf32
      - name: TF32 off (torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False)
        versions: ">=1.7"
        devices: cuda
        after-import: {torch: torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False}
        source: ATen/Context.h in the wheel
      - name: torch.backends.cudnn.enabled = False
        devices: [cuda, rocm]
        after-import: {torch: torch.backends.cudnn.enabled = False}
        source: the wheel
      - name: torch.backends.cudnn.deterministic = True
        devices: [cuda, rocm]
        after-import: {torch: torch.backends.cudnn.deterministic = True}
        source: the wheel
      - name: torch.use_deterministic_algorithms(True)
        versions: ">=1.8"
        env: {CUBLAS_WORKSPACE_CONFIG: ":4096:8"} # without it, cuBLAS calls raise in that mode
        after-import: {torch: torch.use_deterministic_algorithms(True)}
        source: __init__.py in the wheel
      - name: oneDNN off (torch.backends.mkldnn.enabled = False)
        versions: ">=1.4"
        devices: cpu
        after-import: {torch: torch.backends.mkldnn.enabled = False}
        source: unverified
      - *miopen

  jax:
    environment: # jax docs/gpu_memory_allocation.rst. Naming the platforms makes a missing GPU an error.
      cpu: {JAX_PLATFORMS: cpu}
      cuda: {JAX_PLATFORMS: "cuda,cpu", XLA_PYTHON_CLIENT_PREALLOCATE: "false"}
      rocm: {JAX_PLATFORMS: "rocm,cpu", XLA_PYTHON_CLIENT_PREALLOCATE: "false"}
    switches:
      - *no-tf32
      - name: TF32 off (JAX_DEFAULT_MATMUL_PRECISION=highest)
        devices: [cuda, rocm]
        env: {JAX_DEFAULT_MATMUL_PRECISION: highest}
        source: jax lax.py
      - {devices: [cuda, rocm], env: {XLA_FLAGS: --xla_gpu_deterministic_ops=true}, source: xla docs/determinism.md}
      - versions: ">=0.4.32,<0.7"
        devices: cpu
        env: {XLA_FLAGS: --xla_cpu_use_thunk_runtime=false}
        source: jax CHANGELOG.md; the upper end is unverified
      - {versions: ">=0.5", env: {JAX_THREEFRY_PARTITIONABLE: "0"}, source: jax CHANGELOG.md}
      - *miopen
