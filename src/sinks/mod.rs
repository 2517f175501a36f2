pub mod hbase;
