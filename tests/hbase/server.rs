//! The whole server, from a POST to the cells in HBase.
