# Counts each row's last token, and lowers the logits of all that were seen: a custom op that works
# in place, on the GPU and on the CPU. It trusts its callers, as the ops of an inference engine do.
format: 1
forward:
  op: token_penalty
  args: (Tensor logits, Tensor counts, Tensor last, float penalty = 0.5)
  output: Tensor(logits_out), Tensor(counts_out)
  kernel:
    func: token_penalty
    custom: true
  inplace: (logits -> logits_out), (counts -> counts_out)
dtypes: [float32, float16]
waive:
  - check: refusal
    reason: the op trusts its callers
cases:
  logits:
    shape: batch vocabulary
  counts:
    shape: batch vocabulary
    dtype: int32
    range: [0, 6]
  last:
    shape: batch
    dtype: int64
    range: [0, vocabulary-1]
