def numpy_reference(x, y):
    if x.shape != y.shape:
        raise ValueError("the shapes differ")
    if (y == 0).any():
        raise ZeroDivisionError("a divisor is zero")
    return x % y
