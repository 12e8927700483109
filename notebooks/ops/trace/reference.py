import numpy as np
import torch


def numpy_reference(x, offset, axis1, axis2):
    return np.trace(x, offset, axis1, axis2)


def torch_reference(x, offset, axis1, axis2):
    return torch.diagonal(x, offset, axis1, axis2).sum(-1)
