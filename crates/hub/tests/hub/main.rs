mod field_encodings;
mod health;
mod history;
mod names;
mod outputs;
mod queue;
mod sensors;
mod support;
