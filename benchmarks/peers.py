"""Other ways to score a fitted model. Each gets the input type that suits it best, made beforehand."""

import hashlib
import pickle
from functools import cached_property

import lightgbm
import lleaves
import numpy as np
import onnxmltools
import onnxruntime
import skl2onnx
import tl2cgen
import treelite
from onnxmltools.convert.common.data_types import FloatTensorType
from sklearn.ensemble import RandomForestClassifier

from benchmarks.c_calls import CACHE


class Peers:
    """Each scorer returns the second class's probability, or the value."""

    def __init__(self, fitted, folder=None):
        self.fitted, self.is_lightgbm = fitted, isinstance(fitted, lightgbm.Booster)
        trees = None if self.is_lightgbm else [t.tree_.threshold for t in getattr(fitted, "estimators_", [fitted])]
        content = fitted.model_to_string().encode() if self.is_lightgbm else pickle.dumps(trees)
        self.folder = folder or CACHE / hashlib.sha256(content).hexdigest()[:20]
        self.folder.mkdir(parents=True, exist_ok=True)

    def scorers(self, X):
        fitted, narrow = self.fitted, X.astype(np.float32)
        matrix = tl2cgen.DMatrix(X)
        scorers = {
            "tl2cgen": lambda: self.tl2cgen.predict(matrix).reshape(len(X), -1)[:, -1],
            "ONNX Runtime": lambda: self.onnx.run(None, {"X": narrow})[-1][:, -1],
        }
        if not self.is_lightgbm:
            return scorers | {"scikit-learn": lambda: fitted.predict_proba(narrow)[:, 1]}
        return scorers | {
            "lleaves": lambda: self.lleaves.predict(X, n_jobs=1),
            "LightGBM": lambda: fitted.predict(X, num_threads=1),
        }

    @cached_property
    def lleaves(self):
        self.fitted.save_model(self.folder / "model.txt")
        model = lleaves.Model(str(self.folder / "model.txt"))
        model.compile(cache=str(self.folder / "lleaves.o"))
        return model

    @cached_property
    def tl2cgen(self):
        library = self.folder / "tl2cgen.so"
        if not library.exists():
            forest = self.fitted
            if not self.is_lightgbm and not hasattr(forest, "estimators_"):  # it takes a tree only in a forest
                forest = RandomForestClassifier(1).fit(np.zeros((2, forest.n_features_in_)), [0, 1])
                forest.estimators_ = [self.fitted]
            model = (
                treelite.frontend.from_lightgbm(forest) if self.is_lightgbm else treelite.sklearn.import_model(forest)
            )
            files = {"parallel_comp": model.num_tree // 2} if model.num_tree > 100 else {}
            tl2cgen.export_lib(model, "gcc", library, files, nthread=1)
        return tl2cgen.Predictor(library, nthread=1)

    @cached_property
    def onnx(self):
        if self.is_lightgbm:
            inputs = [("X", FloatTensorType([None, self.fitted.num_feature()]))]
            graph = onnxmltools.convert_lightgbm(self.fitted, initial_types=inputs, zipmap=False)
        else:
            example = np.zeros((1, self.fitted.n_features_in_), np.float32)
            graph = skl2onnx.to_onnx(self.fitted, example, options={"zipmap": False})
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        return onnxruntime.InferenceSession(graph.SerializeToString(), options)
