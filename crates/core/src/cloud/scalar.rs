//! The numeric types that a per-point field can have.

use std::fmt::Display;

use bytemuck::Pod;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Scalar {
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F32,
    F64,
}

/// Evaluates `$body` with `$type` as an alias of the Rust type that `$scalar` names.
#[macro_export]
macro_rules! with_scalar_type {
    ($scalar:expr, $type:ident => $body:expr) => {
        $crate::with_scalar_type!(@match $scalar, $type, $body,
            I8 i8, U8 u8, I16 i16, U16 u16, I32 i32, U32 u32, I64 i64, U64 u64, F32 f32, F64 f64)
    };
    (@match $scalar:expr, $type:ident, $body:expr, $($variant:ident $primitive:ty),*) => {
        match $scalar {
            $($crate::cloud::Scalar::$variant => {
                type $type = $primitive;
                $body
            })*
        }
    };
}

impl Scalar {
    /// The size of one value in bytes.
    pub fn size(self) -> usize {
        with_scalar_type!(self, T => size_of::<T>())
    }

    /// The type letter that NumPy uses, and PCD in upper case.
    pub fn get_letter(self) -> char {
        match self {
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => 'i',
            Self::U8 | Self::U16 | Self::U32 | Self::U64 => 'u',
            Self::F32 | Self::F64 => 'f',
        }
    }
}

/// A Rust type that has a [`Scalar`].
pub trait ScalarValue: Pod + Display {
    const SCALAR: Scalar;

    /// Rounds a 64-bit integer beyond 2^53.
    fn to_f64(self) -> f64;

    /// Converts as `as` does: an integer type truncates and saturates.
    fn from_f64(value: f64) -> Self;

    fn collect_le_bytes(values: impl Iterator<Item = Self>) -> Vec<u8>;
}

macro_rules! implement_scalar_value {
    ($($variant:ident $primitive:ty),*) => {
        $(impl ScalarValue for $primitive {
            const SCALAR: Scalar = Scalar::$variant;

            #[inline]
            fn to_f64(self) -> f64 {
                self as f64
            }

            #[inline]
            fn from_f64(value: f64) -> Self {
                value as Self
            }

            fn collect_le_bytes(values: impl Iterator<Item = Self>) -> Vec<u8> {
                Vec::from_iter(values.map(Self::to_le_bytes)).into_flattened()
            }
        })*
    };
}

implement_scalar_value!(I8 i8, U8 u8, I16 i16, U16 u16, I32 i32, U32 u32, I64 i64, U64 u64, F32 f32, F64 f64);
