format: 1
forward:
  op: triu_indices
  args: (int row, int col, int offset, DataType dtype, Place place = {})
  output: Tensor(out)
  infer_meta:
    func: TriuIndicesInferMeta
    param: [row, col, offset, dtype]
  kernel:
    func: triu_indices
    param: [row, col, offset, dtype]
    data_type: dtype  # With no tensor input, attributes choose the kernel.
    backend: place
dtypes: [int64, int32]
same_as: paddle.triu_indices
cases:
  offset:
    range: [-9, 9]
