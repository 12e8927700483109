# What cannot be read off Paddle and torch themselves. adapters.py describes the fields.
#
# An entry may say that torch has another name, which inputs are valid, and what Paddle does
# otherwise on purpose. It must never say where Paddle is wrong.

# torch has another name, or takes the arguments in another way.

add_n: {torch: "torch.stack(inputs).sum(0, dtype=inputs[0].dtype)"}
as_complex: {torch: torch.view_as_complex}
as_real: {torch: torch.view_as_real}
assign: {torch: torch.clone}
bitwise_invert: {torch: torch.bitwise_not}
block_diag: {torch: "torch.block_diag(*inputs)"}
broadcast_tensors: {torch: "torch.broadcast_tensors(*input)"}
cartesian_prod: {torch: "torch.cartesian_prod(*x)"}
equal_all: {torch: torch.equal}
greater_than: {torch: torch.gt}
index_sample: {torch: "torch.gather(x, 1, index)"}
linalg.triangular_solve:
  torch: torch.linalg.solve_triangular(x.mT if transpose else x, y, upper=upper != transpose, unitriangular=unitriangular)
  prepare: "{'x': x + 8 * np.eye(*x.shape[-2:])}"
  cases: {x: {range: [-1, 1]}}
matmul:
  torch: torch.matmul(x.mT if transpose_x and x.ndim > 1 else x, y.mT if transpose_y and y.ndim > 1 else y)
  prepare: "{'x': np.swapaxes(x, -1, -2) if transpose_x else x, 'y': np.swapaxes(y, -1, -2) if transpose_y else y}"
matrix_transpose: {torch: "torch.transpose(x, -2, -1)"}
max: {torch: torch.amax}
min: {torch: torch.amin}
nn.functional.conv1d_transpose: {torch: torch.nn.functional.conv_transpose1d}
nn.functional.conv2d_transpose: {torch: torch.nn.functional.conv_transpose2d}
nn.functional.conv3d_transpose: {torch: torch.nn.functional.conv_transpose3d}
nn.functional.gelu: {torch: 'F.gelu(x, approximate="tanh" if approximate else "none")'}
nn.functional.grid_sample: {example: {x: {shape: [2, 3, 4, 5]}, grid: {shape: [2, 6, 7, 2]}}}
nn.functional.multi_label_soft_margin_loss: {torch: torch.nn.functional.multilabel_soft_margin_loss}
nn.functional.one_hot:
  example: {x: {shape: [3], dtype: int64}, num_classes: 9}
  cases: {x: {range: [0, 8]}, num_classes: {choices: [9, 12]}}
nn.functional.square_error_cost: {torch: "torch.square(input - label)"}
nn.functional.swish: {torch: torch.nn.functional.silu}
nn.functional.thresholded_relu: {torch: "F.threshold(x, threshold, value)"}
nn.functional.zeropad2d: {torch: "F.pad(x, padding)", cases: {x: {shape: m n k p}}}
scatter_add: {example: {input: {shape: [3, 4]}, index: {shape: [3, 4], dtype: int64}, src: {shape: [3, 4]}}}
scale:
  torch: (x * scale + bias if bias_after_scale else (x + bias) * scale)
  without_dtypes: [int64, bool]
stanh: {torch: "scale_b * torch.tanh(scale_a * x)"}
trace: {torch: "torch.diagonal(x, offset, axis1, axis2).sum(-1, dtype=x.dtype)"}
transpose: {torch: torch.permute}
unstack: {torch: torch.unbind}
view_as_complex: {example: {input: {shape: [3, 2]}}}

# Paddle differs on purpose.

gather:
  torch: torch.index_select(x, axis, index)
  convention: it takes whole slices, as torch's index_select does.
linalg.slogdet:
  torch: torch.stack(torch.linalg.slogdet(x))
  convention: the sign and the logarithm are stacked in one tensor.
  without_dtypes: [complex64]
  unjudged: (torch.linalg.cond(x.nan_to_num().double()) > 1e4).any() or not x.isfinite().all()
median:
  torch: torch.quantile(x, 0.5, axis, keepdim)
  unjudged: x.isinf().any() or x[~x.isnan()].unique().numel() < (~x.isnan()).sum()
  convention: of an even count it is the mean of the two middle elements, and ties share a gradient.
nanmedian:
  torch: torch.nanquantile(x, 0.5, axis, keepdim)
  unjudged: x.isinf().any() or x[~x.isnan()].unique().numel() < (~x.isnan()).sum()
  convention: of an even count it is the mean of the two middle elements, and ties share a gradient.
nn.functional.avg_pool1d:
  torch: F.avg_pool1d(x, kernel_size, stride, padding, ceil_mode, not exclusive)
  cases: {ceil_mode: {choices: [false]}}
  convention: "`exclusive` is the opposite of torch's `count_include_pad`, and `ceil_mode` has other windows."
nn.functional.avg_pool2d:
  torch: F.avg_pool2d(x, kernel_size, stride, padding, ceil_mode, not exclusive)
  cases: {ceil_mode: {choices: [false]}}
  convention: "`exclusive` is the opposite of torch's `count_include_pad`, and `ceil_mode` has other windows."
nn.functional.avg_pool3d:
  torch: F.avg_pool3d(x, kernel_size, stride, padding, ceil_mode, not exclusive)
  cases: {ceil_mode: {choices: [false]}}
  convention: "`exclusive` is the opposite of torch's `count_include_pad`, and `ceil_mode` has other windows."
nn.functional.bilinear:
  torch: F.bilinear(x1, x2, weight, None if bias is None else bias[0])
  convention: the bias has a leading dimension of 1.
nn.functional.cosine_embedding_loss:
  cases: {label: {choices: [-1, 1]}}
  unjudged: not (input1.any(-1).all() and input2.any(-1).all())
  convention: a vector of zeros has no angle, and each framework guards against it in its own way.
nn.functional.cosine_similarity:
  unjudged: (x1.norm(dim=axis) * x2.norm(dim=axis) < 1e-4).any()
  cases: {eps: {choices: [1.0e-8]}}
  convention: "`eps` bounds the product of the two norms, where torch's bounds each."
nn.functional.cross_entropy:
  torch: F.cross_entropy(input, label, weight, ignore_index=ignore_index, reduction=reduction)
  example: {input: {shape: [3, 4]}, label: {shape: [3], dtype: int64}}
nn.functional.embedding:
  cases: {padding_idx: {choices: [null]}, max_norm: {choices: [null]}, sparse: {choices: [false]}}
  convention: "`padding_idx` gives zeros where torch gives its row, and `max_norm` writes into the weight."
nn.functional.lp_pool1d:
  cases: {x: {range: [0, .inf]}, ceil_mode: {choices: [false]}}
  convention: "`ceil_mode` keeps a window that starts beyond the input, and torch drops it."
nn.functional.lp_pool2d:
  cases: {x: {range: [0, .inf]}, ceil_mode: {choices: [false]}}
  unjudged: norm_type < 1
  convention: "`ceil_mode` keeps a window that starts beyond the input, and torch drops it."
nn.functional.max_pool1d nn.functional.max_pool2d nn.functional.max_pool3d:
  cases: {ceil_mode: {choices: [false]}}
  convention: "`ceil_mode` keeps a window that starts beyond the input, and torch drops it."
nn.functional.batch_norm:
  cases: {training: {choices: [false]}, running_var: {range: [0, .inf]}}
  convention: in training it writes into the running statistics, with another meaning of `momentum`.
nn.functional.linear:
  torch: F.linear(x, weight.t(), bias)
  convention: the weight is the transpose of torch's.
nn.functional.smooth_l1_loss:
  torch: F.huber_loss(input, label, reduction, delta)
  convention: it is torch's huber_loss.
reshape:
  torch: torch.reshape(x, shape)
  example: {shape: [-1]}
  cases: {shape: {choices: [[-1], [1, -1], [-1, 1]]}}
scatter:
  why_not: it writes whole rows, and torch's function of that name single elements
sign:
  numpy: np.sign(x)
  convention: the sign of NaN is NaN, as in NumPy.
split:
  torch: torch.tensor_split(x, num_or_sections, axis)
  convention: a number counts the parts, and is not their size.
unique:
  torch: torch.unique(x)
unique_consecutive:
  cases: {return_inverse: {choices: [false]}}
  convention: the inverse is flat, where torch gives it the input's shape.

# Either of several answers is right.

argsort:
  unjudged: not stable and x.nan_to_num().unique().numel() < x.numel()
  convention: equal elements may come in any order, unless the sort is stable.
compat.sort:
  unjudged: not stable and input.nan_to_num().unique().numel() < input.numel()
  convention: equal elements may come in any order, unless the sort is stable.
compat.median compat.nanmedian:
  unjudged: input.nan_to_num().unique().numel() < input.numel()
  convention: the index may be that of any of several equal elements.
kthvalue:
  unjudged: x.nan_to_num().unique().numel() < x.numel()
  convention: the index may be that of any of several equal elements.
mode:
  why_not: of several values that are as common, it takes the largest and torch the least
topk:
  unjudged: x.nan_to_num().unique().numel() < x.numel()
  cases: {sorted: {choices: [true]}}
  convention: the index may be that of any of several equal elements.
empty empty_like: {why_not: its values are undefined}
linalg.eig linalg.eigvals: {why_not: eigenvalues may come in any order}
linalg.eigh:
  why_not: the sign of each eigenvector is free. Check linalg.eigvalsh
linalg.svd:
  why_not: the sign of each singular vector is free. Check linalg.svdvals

# Not every input that both frameworks take has a defined result.

bucketize searchsorted:
  prepare: "{'sorted_sequence': np.sort(np.nan_to_num(sorted_sequence))}"
isin:
  cases: {assume_unique: {choices: [false]}}
linalg.cholesky:
  prepare: "{'x': x @ np.conj(np.swapaxes(x, -1, -2)) + np.eye(x.shape[-1])}"
  cases: {x: {range: [-2, 2]}}
linalg.cholesky_inverse:
  prepare: "{'x': (np.triu(x, 1) if upper else np.tril(x, -1)) / max(len(x), 1) + np.eye(*x.shape) * (4 + x.real)}"
  cases: {x: {range: [-2, 2], grad: false}}
  convention: the matrix must be triangular, where torch ignores the other triangle.
linalg.cholesky_solve:
  prepare: "{'y': (np.triu if upper else np.tril)(y) / max(y.shape[-1], 1) + 4 * np.eye(*y.shape[-2:])}"
  cases: {y: {range: [-2, 2]}}
linalg.eigvalsh:
  cases: {x: {grad: false}}
  convention: only one triangle is read, so the gradient of the other is a matter of choice.
linalg.lstsq:
  cases: {rcond: {choices: [null]}}
  unjudged: not x.isfinite().all() or x.numel() and (torch.linalg.cond(x.double()).nan_to_num(1e9) > 1e3).any()
  convention: the rank of a matrix that is nearly singular depends on rounding.
linalg.lu_solve:
  prepare: "{'lu': lu / max(lu.shape[-1], 1) + 4 * np.eye(*lu.shape[-2:])}"
  cases: {lu: {range: [-2, 2]}}
linalg.pinv:
  cases: {rcond: {choices: [1.0e-15]}}
  unjudged: not x.isfinite().all() or x.numel() and (torch.linalg.cond(x).nan_to_num(1e9) > 1e2).any()
  convention: the rank of a matrix that is nearly singular depends on rounding.
linalg.lu_unpack: {why_not: its pivots must be those of a factorisation}
linalg.qr:
  cases: {mode: {choices: [reduced, complete]}}
  unjudged: not x.isfinite().all() or x.numel() and (torch.linalg.cond(x[..., :x.shape[-2]]).nan_to_num(1e9) > 1e2).any()
  convention: a singular matrix has many factorisations, and the mode "r" gives one output where torch gives two.
as_strided: {why_not: its result depends on how its input lies in memory}
cdist dist pdist linalg.vector_norm:
  unjudged: isinstance(p, float) and 0 < p < 1
  convention: for a `p` below 1 it is no norm, and has no gradient at 0.
combinations: {cases: {x: {shape: "m[max=8]"}}}
frexp:
  unjudged: not x.isfinite().all()
  convention: the exponent of NaN and of an infinity is not defined.
histogram:
  unjudged: input.unique().numel() < 2
  convention: the bins around a single value may have any width.
histogramdd:
  unjudged: not x.numel() or (x.flatten(0, -2).std(0, correction=0) == 0).any()
  convention: the bins around a single value may have any width.
linspace logspace: {without_dtypes: [int64, bool]}
nn.functional.hinge_embedding_loss nn.functional.soft_margin_loss:
  cases: {label: {choices: [-1, 1], grad: false}}
nn.functional.multi_margin_loss:
  unjudged: not input.numel()
  convention: torch has no defined result for an empty input.
nn.functional.pixel_unshuffle:
  unjudged: not x.numel()
  convention: torch gives an empty input back with the shape that it had.
polygamma:
  unjudged: ((x <= 0) & (x == x.round())).any()
  convention: at a pole, the result may be an infinity or only large.
nn.functional.max_unpool1d nn.functional.max_unpool2d nn.functional.max_unpool3d:
  why_not: its indices must be those of a pooling
nn.functional.binary_cross_entropy_with_logits: {cases: {label: {range: [0, 1]}}}
