"""The wheel's installation, and its entry points. Unlike `bulkhead`, it loads no library."""

from pathlib import Path

PREFIX = Path(__file__).parent / "prefix"
