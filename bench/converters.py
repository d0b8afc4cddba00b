"""skl2onnx, which imports two estimators that scikit-learn 1.10 no longer has."""

from sklearn import linear_model

for name in "PassiveAggressiveClassifier", "PassiveAggressiveRegressor":
    if not hasattr(linear_model, name):
        setattr(linear_model, name, type(name, (), {}))

from skl2onnx import convert_sklearn, to_onnx  # noqa: E402
from skl2onnx.common import data_types  # noqa: E402

__all__ = ["convert_sklearn", "data_types", "to_onnx"]
