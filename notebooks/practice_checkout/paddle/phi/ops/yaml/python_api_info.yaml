- op : abs
  name : [paddle.abs, paddle.Tensor.abs]
