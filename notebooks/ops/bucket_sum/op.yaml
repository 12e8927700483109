# out[index[i]] += x[i]: an index input, and on the GPU a scatter with atomics.
format: 1
forward:
  op: bucket_sum
  args: (Tensor x, Tensor index, int buckets)
  output: Tensor(out)
  infer_meta:
    func: BucketSumInferMeta
  kernel:
    func: bucket_sum
    data_type: x
  backward: bucket_sum_grad
backward:
  - backward_op: bucket_sum_grad
    forward: bucket_sum (Tensor x, Tensor index, int buckets) -> Tensor(out)
    args: (Tensor x, Tensor index, Tensor out_grad)
    output: Tensor(x_grad)
    infer_meta:
      func: UnchangedInferMeta
      param: [x]
    kernel:
      func: bucket_sum_grad
      data_type: out_grad
    no_need_buffer: x
dtypes: [float32, float64]
cases:
  x:
    shape: n
  index:
    shape: n
    dtype: int64
    range: [0, 4]
  buckets:
    choices: [5, 9]
