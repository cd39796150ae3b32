"""Cold storage, on moto's S3 at a loopback port."""

from pathlib import Path

import boto3
import pytest
from moto.server import ThreadedMotoServer

import datafusion_permafrost as pf

GOLDEN = Path(__file__).resolve().parents[1] / "fixtures" / "catalog"


@pytest.fixture(scope="module")
def endpoint():
    """One for all, since a process keeps the store of each bucket."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    yield "http://{}:{}".format(*server.get_host_and_port())
    server.stop()


@pytest.fixture
def s3(endpoint, monkeypatch):
    settings = {"ENDPOINT": endpoint, "ALLOW_HTTP": "true", "EC2_METADATA_DISABLED": "true"}
    settings |= {"ACCESS_KEY_ID": "dummy", "SECRET_ACCESS_KEY": "dummy", "REGION": "us-east-1"}
    for name, value in settings.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    client = boto3.client("s3", endpoint_url=endpoint, region_name="us-east-1")
    client.create_bucket(Bucket="bucket")
    return client


def test_a_cold_file_is_named_and_retrieved(s3, tmp_path):
    folder = "s3://bucket/t/"
    for year, options in ((2015, {"storage_class": "DEEP_ARCHIVE"}), (2024, {})):
        (tmp_path / f"{year}.csv").write_text(f"ano,n\n{year},1\n{year},2\n")
        pf.add(tmp_path / f"{year}.csv", folder, **options)

    assert pf.read_table(folder, filter={"ano": 2024})["n"].to_pylist() == [1, 2]
    with pytest.raises(pf.ColdError, match="1 file"):
        pf.read_table(folder)
    assert [it["state"] for it in pf.retrieve(folder)["files"]] == ["cold", "warm"]

    report = pf.retrieve(folder, where="ano = 2015", yes=True, wait=True)
    assert [(it["rows"], it["state"]) for it in report["files"]] == [(2, "warm")]
    assert len(pf.read_table(folder)) == 4


def test_the_golden_catalog_answers_for_its_cold_files(s3):
    for file in GOLDEN.rglob("*.*"):
        held = "GLACIER" if file.suffix == ".permafrost" else "STANDARD"
        key = f"golden/{file.relative_to(GOLDEN)}"
        s3.put_object(Bucket="bucket", Key=key, Body=file.read_bytes(), StorageClass=held)

    answer = pf.sql("SELECT count(*) AS n, sum(id) AS ids FROM 's3://bucket/golden/'").to_arrow()
    assert answer.to_pylist() == [{"n": 3, "ids": 6}]
