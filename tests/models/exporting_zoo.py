"""A Zoo that also has the models of recipes.py."""

import subprocess

from bench.exporters import ROOT, export_python
from bench.zoo import Zoo


class ExportingZoo(Zoo):
    def exported(self, recipe):
        def export(scratch):
            command = [
                export_python(),
                "-m",
                "tests.models.recipes",
                recipe,
                scratch / "model.onnx",
            ]
            subprocess.run(command, cwd=ROOT, check=True)

        return self.made_once(recipe, export) / "model.onnx"
