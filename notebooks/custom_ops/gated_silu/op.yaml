# x * gate * sigmoid(beta * gate): a custom op for the CPU, with a gradient.
format: 1
forward:
  op: gated_silu
  args: (Tensor x, Tensor gate, float beta = 1.0)
  output: Tensor(out)
  kernel:
    func: gated_silu
    custom: true
  backward: gated_silu_grad
backward:
  - backward_op: gated_silu_grad
    forward: gated_silu (Tensor x, Tensor gate, float beta) -> Tensor(out)
    args: (Tensor x, Tensor gate, Tensor out_grad, float beta)
    output: Tensor(x_grad), Tensor(gate_grad)
    kernel:
      func: gated_silu_grad
      custom: true
dtypes: [float32, float64]
cases:
  x:
    shape: "*sizes"
  gate:
    shape: "*sizes"
  beta:
    choices: [1.0, 0.5, 1.702]
