pub mod explain;
pub mod flume;
pub mod load;
pub mod schema;
mod variables;
mod yaml;
