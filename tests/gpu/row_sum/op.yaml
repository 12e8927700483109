# The sum of each row, by whichever GPU kernel `way` names. The choices are the sound ones.
format: 1
forward:
  op: row_sum
  args: (Tensor x, str way = "tree")
  output: Tensor(out)
  infer_meta:
    func: RowSumInferMeta
  kernel:
    func: row_sum
dtypes: [float32]
cases:
  x:
    shape: rows columns
    range: [-4, 4]
  way:
    choices: [tree, dynamic, butterfly, scan, grid, early_return, votes, last_block, host_list,
              heap, relay, counted, polled, two_places, ptx, all_shared, more_shared]
