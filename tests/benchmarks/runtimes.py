"""The peers that engineers deploy: a stock model in ONNX Runtime or OpenVINO, with their own tools."""

import torch

from tests.benchmarks import peers


def predict(source, side, bf16, data, folder):
    tokenizer, model = peers.load(source, "eager")
    samples = [inputs for _, inputs in peers.windows(tokenizer, data.sample(32), True, 2)[1]]
    first, path = peers.on_device(samples[0]), folder / "stock.onnx"
    lengths = {name: dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC) for name in first}
    program = torch.onnx.export(
        model, kwargs=first, dynamic_shapes=lengths, input_names=list(first), verbose=False
    )
    program.save(path)
    runtime = onnx_runtime if side.startswith("onnxruntime") else openvino
    return peers.predictor(tokenizer, runtime(path, "int8" in side, bf16, samples), True, 4)


def onnx_runtime(path, int8, bf16, samples):
    import onnx
    import onnxruntime
    from onnxruntime.quantization import quantize_dynamic

    if int8:
        model = onnx.load(path)
        del model.graph.value_info[:]
        quantize_dynamic(model, path, ["MatMul"], per_channel=True, reduce_range=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options)
    return lambda inputs: session.run(None, inputs)


def openvino(path, int8, bf16, samples):
    import nncf
    import openvino

    model = openvino.Core().read_model(path)
    if int8:
        model = nncf.quantize(model, nncf.Dataset(samples), model_type=nncf.ModelType.TRANSFORMER)
    hints = {
        "INFERENCE_NUM_THREADS": torch.get_num_threads(),
        "INFERENCE_PRECISION_HINT": "bf16" if bf16 else "f32",
    }
    compiled = openvino.compile_model(model, "CPU", hints)
    return lambda inputs: compiled(inputs).to_tuple()
