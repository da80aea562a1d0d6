"""The interface for notebooks. `stainshift` itself offers these names, and imports them on first use."""
