"""ONNX Runtime's `InferenceSession`."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from sanderling import _arrays, _core, _info, _maps, _providers
from sanderling._binding import IOBinding
from sanderling._feeds import inputs_of
from sanderling._info import ModelMetadata, NodeArg, Statistics, Step
from sanderling._options import RunOptions, SessionOptions
from sanderling._profile import Profile
from sanderling._value import OrtValue


def _hears_ctrl_c() -> bool:
    """A program that has its own handler may want the run to finish."""
    return (
        threading.current_thread() is threading.main_thread()
        and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    )


def _supervision(
    options: RunOptions | None, profile: Profile | None
) -> tuple[list[_core.LoraAdapter], _core.CancelFlag | None, bool, bool]:
    """A run's adapters, what may end it, whether it is timed, and whether Ctrl-C ends it."""
    adapters = options._native_adapters() if options else []
    return adapters, options._cancel if options else None, bool(profile), _hears_ctrl_c()


class InferenceSession:
    """A model that is ready to run. Threads may share it, and run side by side."""

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: _providers.Providers | None = None,
        provider_options: Sequence[_providers.Options] | None = None,
        *,
        enable_fallback: bool | int | str = True,
        **ignored: object,
    ) -> None:
        # A path stays right if the working directory changes, as it does in another process.
        self._source = (
            bytes(path_or_bytes)
            if isinstance(path_or_bytes, bytes | bytearray | memoryview)
            else Path(path_or_bytes).absolute()
        )
        self._options = options = sess_options or SessionOptions()
        self._profile = Profile(options.profile_file_prefix) if options.enable_profiling else None
        self._falls_back = int(enable_fallback) == 1
        self.set_providers(providers, provider_options)

    # Clients read these two of ONNX Runtime's sessions.
    @property
    def _model_path(self) -> str | None:
        return None if isinstance(self._source, bytes) else str(self._source)

    @property
    def _model_bytes(self) -> bytes | None:
        return self._source if isinstance(self._source, bytes) else None

    def __reduce__(self) -> tuple[type[InferenceSession], tuple[object, ...]]:
        """A pickle has the model's bytes or its path, whichever the session was given."""
        return type(self), (self._source, self._options, self._choices)

    def set_providers(
        self,
        providers: _providers.Providers | None = None,
        provider_options: Sequence[_providers.Options] | None = None,
    ) -> None:
        """Loads the model again, on the first of these providers that starts."""
        choices = (
            _providers.choices(providers, provider_options) or self._options._default_providers()
        )
        source, options = self._source, self._options._native(choices)
        if isinstance(source, bytes):
            self._native = _core.Session.from_bytes(source, options)
        else:
            self._native = _core.Session.from_path(os.fsencode(source), options)
        self._native.allow_fallback(self._falls_back)
        self._choices = choices
        self._model = model = self._native.model()
        self._declared = {value.name: value for value in model.inputs + model.overridable_inputs}
        self._map_outputs = {value.name for value in model.outputs if value.key_dtype}
        self._output_names = [value.name for value in model.outputs]

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[Any]:
        """Returns the outputs named, or all of them: arrays, dicts, lists of either, or None."""
        outputs = self._run(output_names, input_feed, run_options)
        if not self._map_outputs:
            return [_arrays.to_python(output) for output in outputs]
        return [
            (_maps if name in self._map_outputs else _arrays).to_python(output)
            for name, output in zip(output_names or self._output_names, outputs, strict=True)
        ]

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        outputs = self._run(output_names, input_dict_ort_values, run_options)
        return [OrtValue(_core.SharedValue.of(output)) for output in outputs]

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[Any], Any, str], object],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Runs on another thread, which then calls `callback(outputs, user_data, error_text)`."""
        feed = dict(input_feed)

        def work() -> None:
            try:
                outputs, problem = self.run(output_names, feed, run_options), ""
            except Exception as error:
                outputs, problem = [], str(error)
            callback(outputs, user_data, problem)

        threading.Thread(target=work).start()

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        profile = self._profile
        start_us = profile.now_us() if profile else 0
        wait = not run_options or run_options._waits()
        times = self._native.run_bound(iobinding._native, wait, *_supervision(run_options, profile))
        if profile:
            profile.add_run(start_us, times)

    def get_inputs(self) -> list[NodeArg]:
        return [_info.node_arg(value) for value in self._model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_info.node_arg(value) for value in self._model.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        return [_info.node_arg(value) for value in self._model.overridable_inputs]

    def get_modelmeta(self) -> ModelMetadata:
        model = self._model
        return ModelMetadata(
            producer_name=model.producer,
            graph_name=model.graph_name,
            graph_description=model.graph_description,
            domain=model.domain,
            description=model.description,
            version=model.version,
            custom_metadata_map=model.metadata,
        )

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_providers(self) -> list[str]:
        """The provider that it runs on, and the CPU behind it."""
        first = _providers.ORT_NAMES[self._native.device().device.kind.name]
        return [first] if first == _providers.CPU else [first, _providers.CPU]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        given = {_providers.ORT_NAMES.get(name, name): options for name, options in self._choices}
        return {name: dict(given.get(name, {})) for name in self.get_providers()}

    def disable_fallback(self) -> None:
        """From now on, a run that its GPU fails is not tried again on the next provider."""
        self._falls_back = False
        self._native.allow_fallback(False)

    def enable_fallback(self) -> None:
        """Undoes `disable_fallback`."""
        self._falls_back = True
        self._native.allow_fallback(True)

    def start_profiling(self) -> None:
        """Times each kernel of the runs from now on, as `SessionOptions.enable_profiling` does."""
        self._profile = self._profile or Profile(self._options.profile_file_prefix)

    def end_profiling(self) -> str:
        """Writes the Chrome trace and returns its path, which is empty if profiling was off."""
        profile, self._profile = self._profile, None
        return profile.write() if profile else ""

    def get_profiling_start_time_ns(self) -> int:
        return self._profile.start_ns if self._profile else 0

    def get_device_name(self) -> str:
        """The processor that the first provider computes on."""
        return self._native.device().name

    def get_steps(self) -> list[Step]:
        """The kernels of the latest run: what was fused, where it ran, and why."""
        return [_info.copy_fields(Step, step) for step in self._native.steps()]

    def get_statistics(self) -> Statistics:
        return _info.copy_fields(Statistics, self._native.statistics())

    def _run(
        self,
        output_names: Sequence[str] | None,
        feed: Mapping[str, Any],
        run_options: RunOptions | None,
    ) -> list[_core.AnyValue]:
        inputs = inputs_of(feed, self._declared)
        profile = self._profile
        start_us = profile.now_us() if profile else 0
        outputs, times = self._native.run(
            inputs, output_names or (), *_supervision(run_options, profile)
        )
        if profile:
            profile.add_run(start_us, times)
        return outputs
