//! The container and the Lambda as they will run, and AWS's services as a company reaches them.

mod layout;
mod network;
