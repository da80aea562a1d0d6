"""Designing a study from its goal, its slides and the hours that it may take."""
