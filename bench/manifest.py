"""Seals a dbt run whose manifest has 200 MB, with `emit` and through the API, and gives each one's time and memory."""

import json
import time
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from measure import ROOT, Home, arguments
from serving import served

SAMPLE = ROOT / "tests/samples/dbt/1.12.8/build_fail"
MANIFEST_BYTES = 200_000_000


def write_project(target: Path, tests: int) -> None:
    """The sample's first test so many times, and its first model, with 40 documented columns, until there is enough."""
    manifest, run = (json.loads((SAMPLE / name).read_text()) for name in ["manifest.json", "run_results.json"])
    result = next(it for it in run["results"] if it["unique_id"].startswith("test."))
    test = manifest["nodes"][result["unique_id"]]
    column = {"description": "The fare before tips, in the trip's currency. " * 3, "meta": {}, "tags": [], "quote": None}
    model = next(node for name, node in manifest["nodes"].items() if name.startswith("model."))
    model = {**model, "columns": {f"c{n}": {"name": f"c{n}", **column} for n in range(40)}}
    models = (MANIFEST_BYTES - tests * len(json.dumps(test))) // len(json.dumps(model)) + 1
    manifest["nodes"] |= {f"model.big.m{n}": model for n in range(models)}
    for n in range(tests):
        own = {"unique_id": f"test.big.t{n}", "name": f"t{n}", "attached_node": f"model.big.m{n % models}"}
        manifest["nodes"][own["unique_id"]] = test | own
    run["results"] = [result | {"unique_id": f"test.big.t{n}"} for n in range(tests)]
    target.mkdir(parents=True)
    (target / "run_results.json").write_text(json.dumps(run))
    # In pieces, as a command's peak is at least that of the process which started it.
    with (target / "manifest.json").open("w") as file:
        json.dump(manifest, file)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tests", type=int, default=5000)
    args = parser.parse_args()
    target, (local, remote) = args.work / "target", (Home(args.binary, args.work / it) for it in ["local", "remote"])
    write_project(target, args.tests)
    for home in local, remote:
        home.run("init", "--company", "Benchmark")
    print(f"{(target / 'manifest.json').stat().st_size / 1e6:.0f} MB of manifest, {args.tests} tests")
    print(f"emit: {local.run('emit', target)}", flush=True)

    body = b""
    for field, name in [("file", "run_results.json"), ("manifest", "manifest.json")]:
        head = f'--edge\r\nContent-Disposition: form-data; name="{field}"; filename="{name}"\r\n\r\n'
        body += head.encode() + (target / name).read_bytes() + b"\r\n"
    token = remote.run("token", "create", "--subject", "job", "--role", "emitter").output.strip()
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "multipart/form-data; boundary=edge"}
    with served(remote) as server:
        request, start = Request(f"{server.url}/api/v1/runs", body + b"--edge--\r\n", headers), time.perf_counter()
        build_opener(ProxyHandler({})).open(request).close()
        print(f"POST /api/v1/runs: {time.perf_counter() - start:.2f} s, peak {server.peak_mb():.0f} MB")


if __name__ == "__main__":
    main()
