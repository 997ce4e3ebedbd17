"""onnx.reference, refusing a model that is fed a shape or an axis, as a compiler for static shapes does."""

from onnx.reference import ReferenceEvaluator

# The first input that must be constant; so must all after it.
FIRST_CONSTANT = {"ConstantOfShape": 0, "Range": 0, "CumSum": 1, "Expand": 1, "OneHot": 1, "Split": 1, "Squeeze": 1}
FIRST_CONSTANT |= {"Unsqueeze": 1, "Tile": 1, "Reshape": 1, "Reduce": 1, "Attention": 1}


class Prepared:
    def __init__(self, model):
        constants = {tensor.name for tensor in model.graph.initializer}
        self.inputs = [value.name for value in model.graph.input if value.name not in constants]
        for node in model.graph.node:
            first = FIRST_CONSTANT.get("Reduce" if node.op_type.startswith("Reduce") else node.op_type)
            if first is not None and set(self.inputs) & set(node.input[first:]):
                raise NotImplementedError(f"{node.op_type}: dynamic shape")
        self.evaluator = ReferenceEvaluator(model)

    def run(self, inputs):
        return self.evaluator.run(None, dict(zip(self.inputs, inputs, strict=True)))


def prepare(model, device="CPU"):
    return Prepared(model)
