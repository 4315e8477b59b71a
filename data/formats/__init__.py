"""File formats that hold a table: CSV, JSON, xlsx and Parquet."""
