# The sum of x * x along an axis: a reduction, with half types and a second-order gradient.
format: 1
forward:
  op: sum_squares
  args: (Tensor x, int axis = -1)
  output: Tensor(out)
  infer_meta:
    func: SumSquaresInferMeta
  kernel:
    func: sum_squares
  backward: sum_squares_grad
backward:
  - backward_op: sum_squares_grad
    forward: sum_squares (Tensor x, int axis) -> Tensor(out)
    args: (Tensor x, Tensor out_grad, int axis)
    output: Tensor(x_grad)
    infer_meta:
      func: UnchangedInferMeta
      param: [x]
    kernel:
      func: sum_squares_grad
    backward: sum_squares_double_grad
  - backward_op: sum_squares_double_grad
    forward: sum_squares_grad (Tensor x, Tensor grad_out, int axis) -> Tensor(grad_x)
    args: (Tensor x, Tensor grad_out, Tensor grad_x_grad, int axis)
    output: Tensor(x_grad), Tensor(grad_out_grad)
    infer_meta:
      func: GeneralBinaryGradInferMeta
      param: [x, grad_out]
    kernel:
      func: sum_squares_double_grad
dtypes: [float32, float64, float16, bfloat16]
cases:
  x:
    shape: "*batch n"
  axis:
    axis_of: x
