"""The sample sheet, its samples, and the checks that need no slide reader."""
