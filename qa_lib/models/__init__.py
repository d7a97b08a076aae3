"""Windows, embedders, heads, decoding and the Reader."""

import os

# torch's threads wait for each other by spinning. Beside another busy process, their default of 300,000 turns
# takes the core from the very thread that they wait for. torch reads this when it is first imported.
os.environ.setdefault("GOMP_SPINCOUNT", "3000")
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime would report its use to its maker
