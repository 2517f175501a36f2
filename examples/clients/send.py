"""Usage: python3 send.py URL BODY..."""

import http.client
import json
import random
import sys
import time
import urllib.error
import urllib.request
import uuid

ATTEMPTS = 8


def send(url: str, events: list[dict[str, object]]) -> str:
    """Returns millrace's answer once it has taken the events."""
    headers = {"Content-Type": "application/json", "Idempotency-Key": str(uuid.uuid4())}
    request = urllib.request.Request(url, json.dumps(events).encode(), headers)
    for attempt in range(1, ATTEMPTS + 1):
        pause = 0.25 * 2**attempt
        try:
            with urllib.request.urlopen(request, timeout=30) as response:
                return str(response.read().decode())
        except urllib.error.HTTPError as error:
            failure = f"{error.code}: {error.read().decode()}"
            if error.code < 500 and error.code not in (408, 422, 429):
                break
            if (retry_after := error.headers.get("Retry-After", "")).isdigit():
                pause = int(retry_after)
        except (OSError, http.client.HTTPException) as error:
            failure = str(error)
        if attempt < ATTEMPTS:
            time.sleep(pause + random.uniform(0, 0.25))
    raise RuntimeError(f"millrace did not confirm the events: {failure}")


if __name__ == "__main__":
    print(send(sys.argv[1], [{"headers": {"app": "demo"}, "body": body} for body in sys.argv[2:]]), end="")
