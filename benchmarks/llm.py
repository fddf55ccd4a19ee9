"""Measures `dissensus annotate` against a stand-in server whose every reply takes a fixed time."""

import argparse
import asyncio
import json
import os
import subprocess
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.checks import require
from benchmarks.machine import describe_machine
from benchmarks.resource_usage import DISSENSUS_EXECUTABLE

ANSWER = json.dumps({"rationale": "It says the opposite of what it means.", "primary": "Sarcasm", "secondary": None})
RESPONSE_BODY = json.dumps({"choices": [{"message": {"content": ANSWER}, "finish_reason": "stop"}]}).encode()
RESPONSE = b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s" % (
    len(RESPONSE_BODY),
    RESPONSE_BODY,
)


class StandInServer:
    def __init__(self, latency_seconds: float) -> None:
        self.latency_seconds = latency_seconds
        self.request_times: list[float] = []
        self.in_flight_count = 0
        self.max_in_flight_count = 0

    async def handle_connection(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while headers := (await reader.readuntil(b"\r\n\r\n")).lower():
                await reader.readexactly(int(headers.partition(b"content-length:")[2].split()[0]))
                self.request_times.append(time.monotonic())
                self.in_flight_count += 1
                self.max_in_flight_count = max(self.max_in_flight_count, self.in_flight_count)
                await asyncio.sleep(self.latency_seconds)
                self.in_flight_count -= 1
                writer.write(RESPONSE)
        writer.close()


def write_disputed_votes(path: Path, item_count: int) -> None:
    rows = [
        f"t{index},Oh what a wonderful day to miss train number {index} again,w{voter},{voter % 2}"
        for index in range(item_count)
        for voter in range(5)
    ]
    path.write_text("\n".join(["id,text,annotator,label", *rows]))


async def run_benchmark(directory: Path, options: argparse.Namespace) -> None:
    stand_in = StandInServer(options.latency)
    async with await asyncio.start_server(stand_in.handle_connection, "127.0.0.1", 0) as server:
        environment = os.environ | {
            "DISSENSUS_HOME": str(directory / "home"),
            "DISSENSUS_LLM_URL": f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/v1",
            "DISSENSUS_LLM_KEY": "",
            "DATABASE_URL": "",
        }
        for name in ("DISSENSUS_LLM_URL_FILE", "DISSENSUS_LLM_KEY_FILE", "DATABASE_URL_FILE"):
            environment.pop(name, None)

        async def run_command(*arguments: str) -> bytes:
            command = [str(DISSENSUS_EXECUTABLE), *arguments]
            return await asyncio.to_thread(subprocess.check_output, command, env=environment, stdin=subprocess.DEVNULL)

        write_disputed_votes(directory / "votes.csv", options.items)
        await run_command("import", "p", str(directory / "votes.csv"))
        start_time, start_cpu_seconds = time.monotonic(), sum(os.times()[2:4])
        output = await run_command("annotate", "p", "--model=m", f"--concurrency={options.concurrency}", "--json")
        end_time, cpu_seconds = time.monotonic(), sum(os.times()[2:4]) - start_cpu_seconds

    require(json.loads(output)["answered"] == len(stand_in.request_times) == options.items, "one answer per item")
    require(stand_in.max_in_flight_count <= options.concurrency, "at most --concurrency requests in flight")
    ideal_rate = options.concurrency / options.latency
    print(", ".join(describe_machine(with_browser=False)))
    print(f"{options.items:,} items, at most {stand_in.max_in_flight_count} in flight, {cpu_seconds:.1f} s of CPU")
    for title, first_time in (("From the first request", stand_in.request_times[0]), ("With start-up", start_time)):
        rate = options.items / (end_time - first_time)
        print(f"{title}: {rate:.1f} items a second, {rate / ideal_rate:.0%} of the ideal {ideal_rate:g}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=2400)
    parser.add_argument("--concurrency", type=int, default=16)
    parser.add_argument("--latency", type=float, default=0.2, help="seconds per reply")
    with TemporaryDirectory(prefix="dissensus-benchmark-") as directory:
        asyncio.run(run_benchmark(Path(directory), parser.parse_args()))


if __name__ == "__main__":
    main()
