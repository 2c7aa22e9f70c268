"""The query statistics program in SQL. Like the program, it stores one table and writes another."""

import sys

import duckdb

database = duckdb.connect()
database.execute("CREATE TABLE clicks AS FROM read_csv(?)", [sys.argv[1]])
database.execute(
    """
    CREATE TABLE stats AS
    SELECT row_number() OVER (ORDER BY first) AS id, query, queryId, numClick FROM (
        SELECT query, min(rowid) AS first, arg_min(queryId, rowid) AS queryId, count(*) AS numClick
        FROM clicks GROUP BY query
    );
    COPY stats TO 'stats.parquet' (COMPRESSION lz4);
    COPY (
        WITH ads AS (SELECT queryId, count(*) AS numSp FROM clicks WHERE sponsor = 1 GROUP BY queryId),
        sessions AS (
            SELECT queryId, count(DISTINCT sessionId) AS numSes FROM clicks WHERE sponsor = 0 GROUP BY queryId
        ),
        lone AS (
            SELECT any_value(queryId) AS queryId, any_value(urlId) AS urlId
            FROM clicks WHERE sponsor = 0 GROUP BY sessionId HAVING count(*) = 1
        ),
        best AS (
            SELECT queryId, sum(n)::BIGINT AS numOne, max(n) AS mostOne
            FROM (SELECT queryId, count(*) AS n FROM lone GROUP BY queryId, urlId) GROUP BY queryId
        )
        SELECT stats.*, coalesce(numSp, 0) AS numSp, coalesce(numSes, 0) AS numSes,
            coalesce(numOne, 0) AS numOne, coalesce(mostOne, 0) AS mostOne
        FROM stats LEFT JOIN ads USING (queryId) LEFT JOIN sessions USING (queryId) LEFT JOIN best USING (queryId)
        ORDER BY id
    ) TO 'answer.parquet'
    """
)
