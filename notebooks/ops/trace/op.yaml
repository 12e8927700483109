format: 1
forward:
  op: trace
  args: (Tensor x, int offset = 0, int axis1 = 0, int axis2 = 1)
  output: Tensor(out)
  infer_meta:
    func: TraceInferMeta
  kernel:
    func: trace
  backward: trace_grad
backward:
  - backward_op: trace_grad
    forward: trace (Tensor x, int offset, int axis1, int axis2) -> Tensor(out)
    args: (Tensor x, Tensor out_grad, int offset, int axis1, int axis2)
    output: Tensor(x_grad)
    infer_meta:
      func: UnchangedInferMeta
      param: [x]
    kernel:
      func: trace_grad
      data_type: out_grad
    no_need_buffer: x  # The gradient needs the shape of x, and none of its values.
dtypes: [float32, float64]
same_as: paddle.trace
cases:
  x:
    shape: "*batch rows columns"
  offset:
    range: [-4, 4]
  axis1:
    axis_of: x
  axis2:
    axis_of: x
