import numpy as np
import torch


def numpy_reference(x, y):
    return np.minimum(x, y), np.maximum(x, y)


def torch_reference(x, y):
    return torch.minimum(x, y), torch.maximum(x, y)
