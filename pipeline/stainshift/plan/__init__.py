"""From a study and its samples to jobs with keys. It reads no slide, model or date."""
