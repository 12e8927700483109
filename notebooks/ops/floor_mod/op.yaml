# Python's % for integers: an op with no gradient, whose kernel refuses some values.
format: 1
forward:
  op: floor_mod
  args: (Tensor x, Tensor y)
  output: Tensor(out)
  infer_meta:
    func: FloorModInferMeta
  kernel:
    func: floor_mod
    data_type: x
dtypes: [int64, int32, int8, uint8]
