"""All that makes models faster on a CPU, and every call of a private torch operator."""
