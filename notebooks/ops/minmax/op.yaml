# The lesser and the greater of two tensors: broadcasting, two outputs and two gradients.
format: 1
forward:
  op: minmax
  args: (Tensor x, Tensor y)
  output: Tensor(low), Tensor(high)
  infer_meta:
    func: MinmaxInferMeta
  kernel:
    func: minmax
    data_type: x
  backward: minmax_grad
backward:
  - backward_op: minmax_grad
    forward: minmax (Tensor x, Tensor y) -> Tensor(low), Tensor(high)
    args: (Tensor x, Tensor y, Tensor low_grad, Tensor high_grad)
    output: Tensor(x_grad), Tensor(y_grad)
    infer_meta:
      func: GeneralBinaryGradInferMeta
      param: [x, y]
    kernel:
      func: minmax_grad
      data_type: x
    optional: low_grad, high_grad  # That of an output which nothing used is absent.
dtypes: [float32, float64, int64, bool]
cases:
  x:
    shape: "*#batch"
  y:
    shape: "*#batch"
