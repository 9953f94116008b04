"""Attention where one query may see no key. Its row is NaN before torch 2.5.0, and zero from then on."""

import numpy as np
import torch

tokens = torch.from_numpy(np.linspace(-1, 1, 8, dtype="float32")).reshape(1, 1, 4, 2)
visible = torch.ones(4, 4, dtype=torch.bool).tril(-1)
result = torch.nn.functional.scaled_dot_product_attention(tokens, tokens, tokens, attn_mask=visible)
print(*result.flatten().tolist())
