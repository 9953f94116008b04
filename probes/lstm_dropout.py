# /// script
# dependencies = ["numpy"]
#
# [tool.bisect-env]
# stack = "torch"
# check = "unstable"
# try = ["cudnn=0", "bidirectional=0", "dropout=0.0", "layers=1"]
# ///
"""Seeded training of an LSTM with dropout, which must give the same losses in every process.

Follows https://github.com/pytorch/pytorch/issues/18110, a fault of cuDNN before 7.6.1.
Dropout draws other masks on another device or release, so only runs in one environment can be compared.
"""

from collections import OrderedDict

import numpy as np
import torch


def probe(device, gpu=False, cudnn=True, bidirectional=True, dropout=0.1, layers=3, steps=10):
    length, batch, width = (50, 32, 256) if gpu else (10, 4, 32)
    torch.backends.cudnn.enabled = bool(cudnn)
    torch.backends.cudnn.deterministic = True
    torch.backends.cudnn.benchmark = False
    rng = np.random.RandomState(0)

    def draw(shape, bound):
        return torch.from_numpy(rng.uniform(-bound, bound, tuple(shape)).astype("float32"))

    lstm = torch.nn.LSTM(width, width, layers, dropout=dropout, bidirectional=bool(bidirectional))
    for parameter in lstm.parameters():
        parameter.data.copy_(draw(parameter.shape, 3 / np.sqrt(width)))
    lstm.to(device)
    x = draw((length, batch, width), 1).to(device)
    target = draw((length, batch, 2 * width if bidirectional else width), 0.5).to(device)

    torch.manual_seed(1)  # Seeds the GPUs too.
    losses = []
    for _ in range(steps):
        lstm.zero_grad()
        output, _ = lstm(x)
        loss = ((output - target) ** 2).mean()
        loss.backward()
        losses.append(loss.item())
        for parameter in lstm.parameters():
            parameter.data -= parameter.grad  # Plain descent: Adam would magnify rounding in small gradients.

    # A mean hides a few wrong elements, so the last step's output and deepest gradient go with the losses.
    return OrderedDict(
        [
            ("losses", np.array(losses, dtype="float32")),
            ("output", output.detach().cpu().numpy()),
            ("gradient", lstm.weight_ih_l0.grad.cpu().numpy()),
        ]
    )
