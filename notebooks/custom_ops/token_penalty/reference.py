import numpy as np


def numpy_reference(logits, counts, last, penalty):
    is_last = np.arange(counts.shape[1]) == last[:, None]
    counts = counts + is_last
    return logits - penalty * counts.astype(logits.dtype), counts
