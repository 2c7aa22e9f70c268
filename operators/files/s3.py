"""Clients for S3 and the stores that speak its protocol, for `read` and `write`. They need the extra "s3"."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import flow
from operators.files.locations import Url


def bucket_and_key(url: Url) -> tuple[str, str]:
    """The key is taken as it is written, as by AWS's own tools: "?" and "%" are ordinary characters in it."""
    bucket, _, key = url.text.removeprefix("s3://").partition("/")
    if not bucket or "@" in bucket or ":" in bucket:
        raise flow.FlowError(
            "the URL is not of the form s3://bucket/key; keys go in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and "
            "another server than Amazon's in AWS_ENDPOINT_URL"
        )
    return bucket, key


@contextmanager
def connect(url: Url) -> Iterator[Any]:
    """A client whose errors are raised as `flow.Undelivered`."""
    with explained(url), closing(new_client()) as client:
        yield client


def new_client() -> Any:
    """A boto3 client, set up by the usual AWS variables and files."""
    import boto3
    from botocore.config import Config

    config = Config(connect_timeout=10, retries={"mode": "standard", "total_max_attempts": 2})
    return boto3.Session().client("s3", config=config)


@contextmanager
def explained(url: Url) -> Iterator[None]:
    """Raises a client's errors as `flow.Undelivered`."""
    import boto3
    from botocore import exceptions

    try:
        yield
    except exceptions.ClientError as error:
        status = error.response["ResponseMetadata"].get("HTTPStatusCode", 500)
        cause = error.response["Error"].get("Message") or error.response["Error"].get("Code")
        raise flow.Undelivered(f"{url}: {cause}", lasting=status in (400, 401, 403, 404)) from None
    except exceptions.NoCredentialsError:
        mend = "set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
        raise flow.Undelivered(f"{url}: there are no credentials; {mend}", lasting=True) from None
    except (exceptions.BotoCoreError, boto3.exceptions.Boto3Error) as error:
        raise flow.Undelivered(f"{url}: {error}") from None
