"""What each command of `stainshift` does. `cli` only declares their options."""
