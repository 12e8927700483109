"""What runs in a worker, beside Paddle or the user's code. It never imports `run.host`."""
