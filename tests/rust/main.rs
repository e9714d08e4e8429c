mod accounting;
mod stream;
