"""Creates temporary installations of the tool under test. At most one exists at a time."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.data import Workload, Workloads
from benchmarks.tools.base import ToolDriver


@dataclass
class InstallationManager:
    driver_class: type[ToolDriver]
    bin_directory: Path
    workloads: Workloads
    _cleanup: ExitStack = field(default_factory=ExitStack)
    _shared_tool: ToolDriver | None = None

    def create_empty(self, workload: Workload) -> ToolDriver:
        """Return a new installation that has not been started."""
        self.close()
        home = self._cleanup.enter_context(TemporaryDirectory(prefix="dissensus-benchmark-"))
        tool = self.driver_class(self.bin_directory, Path(home), workload)
        self._cleanup.callback(tool.server.close)
        return tool

    def create_loaded(self, workload: Workload) -> ToolDriver:
        """Return a new, running installation with `workload` loaded, for a measure that modifies it."""
        tool = self.create_empty(workload)
        tool.load_workload()
        tool.server.wait_until_idle()
        return tool

    def get_shared(self, workload: Workload) -> ToolDriver:
        """Return a cached, running installation with `workload` loaded, for a read-only measure."""
        if self._shared_tool is None or self._shared_tool.workload is not workload:
            self._shared_tool = self.create_loaded(workload)
        return self._shared_tool

    def close(self) -> None:
        self._shared_tool = None
        self._cleanup.close()
