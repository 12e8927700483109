import numpy as np
import torch


def numpy_reference(x, axis):
    return np.sum(x * x, axis)


def torch_reference(x, axis):
    return torch.sum(x * x, axis)
