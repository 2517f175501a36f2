//! Tests against a real HBase. Run them under `scripts/with-hbase`.
