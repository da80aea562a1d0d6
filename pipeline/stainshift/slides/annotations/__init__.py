"""Reading outlines and masks of any format into one kind of annotation."""
