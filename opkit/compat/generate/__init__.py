"""From one of torch's signatures to a test in PaddleCppAPITest's conventions."""
