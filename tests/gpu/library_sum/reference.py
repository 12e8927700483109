def numpy_reference(x, way):
    if x.ndim != 2:
        raise ValueError("x must be a matrix")
    return x.sum(1)
