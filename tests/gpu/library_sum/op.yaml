# The sum of each row, by whichever library `way` names. The choices are the sound ways.
format: 1
forward:
  op: library_sum
  args: (Tensor x, str way = "block_reduce")
  output: Tensor(out)
  infer_meta:
    func: LibrarySumInferMeta
  kernel:
    func: library_sum
dtypes: [float32]
cases:
  x:
    shape: rows columns
    range: [-4, 4]
  way:
    choices: [block_reduce, block_scan, block_sort, warp_reduce, device_reduce, device_scan,
              device_sort, thrust, thrust_keys, eigen, eigen_functor, gemv, solve, reduce_kernel,
              other_kernels, half_kernel, other_shape, philox]
