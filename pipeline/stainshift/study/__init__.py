"""What a study asks for and the plan that follows from it. Imports no torch."""
