ops_to_fill_zero_for_empty_grads = {
    "split_grad",
}
