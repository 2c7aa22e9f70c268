"""In a worker: from a lease of URLs to what they answered.

The names exported here are public: a package that adds a fetcher needs no others. See docs/crawling.md.
"""

from crawler.fetching.fetcher import Answer, Failure, Fault, Fetcher, FetcherSettings, Request

__all__ = ["Answer", "Failure", "Fault", "Fetcher", "FetcherSettings", "Request"]
