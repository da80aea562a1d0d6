"""What the rules call. Each module is named as its rule, and `train` serves the four `train_` rules."""
