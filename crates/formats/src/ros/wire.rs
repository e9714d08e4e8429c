//! The ROS 1 and CDR serialisations. They differ only in alignment, string termination and ROS 1's `seq`, so
//! one reader and one writer handle both.

use super::definition::{Spec, Type};
use super::encoding::Encoding;
use crate::error::{Error, Result, invalid};

/// CDR's preamble for plain little-endian data. Alignment counts from its end.
const CDR_PREAMBLE: [u8; 4] = [0, 1, 0, 0];

pub struct Writer {
    bytes: Vec<u8>,
    encoding: Encoding,
}

impl Writer {
    fn write_aligned(&mut self, alignment: usize, bytes: &[u8]) {
        if self.encoding == Encoding::Cdr && !bytes.is_empty() {
            let aligned = (self.bytes.len() - CDR_PREAMBLE.len()).next_multiple_of(alignment);
            self.bytes.resize(aligned + CDR_PREAMBLE.len(), 0);
        }
        self.bytes.extend_from_slice(bytes);
    }
}

pub struct Reader<'a> {
    bytes: &'a [u8],
    position: usize,
    encoding: Encoding,
    big_endian: bool,
}

impl<'a> Reader<'a> {
    fn new(bytes: &'a [u8], encoding: Encoding) -> Result<Self> {
        let (bytes, big_endian) = match (encoding, bytes) {
            (Encoding::Ros1, _) => (bytes, false),
            (Encoding::Cdr, [0, order @ (0 | 1), _, _, rest @ ..]) => (rest, *order == 0),
            (Encoding::Cdr, _) => {
                return Err(invalid!("the message does not start with a plain CDR preamble"));
            }
        };
        Ok(Self { bytes, position: 0, encoding, big_endian })
    }

    fn read_aligned(&mut self, alignment: usize, length: usize) -> Result<&'a [u8]> {
        if self.encoding == Encoding::Cdr && length > 0 {
            self.position = self.position.next_multiple_of(alignment);
        }
        let remaining = self.bytes.get(self.position..).unwrap_or_default();
        let bytes = remaining
            .get(..length)
            .ok_or(Error::UnexpectedEnd { required: length as u64, remaining: remaining.len() as u64 })?;
        self.position += length;
        Ok(bytes)
    }
}

/// A type that can be a field of a message.
pub trait Field: Sized {
    const TYPE: Type;

    fn write(&self, writer: &mut Writer);

    fn read(reader: &mut Reader) -> Result<Self>;

    fn write_many(values: &[Self], writer: &mut Writer) {
        values.iter().for_each(|value| value.write(writer));
    }

    /// Allocates as elements are read, so a corrupt `count` causes no large allocation.
    fn read_many(count: usize, reader: &mut Reader) -> Result<Vec<Self>> {
        (0..count).map(|_| Self::read(reader)).collect()
    }
}

pub trait Message: Field {
    const SPEC: &'static Spec;

    fn encode(&self, encoding: Encoding) -> Vec<u8> {
        let bytes = if encoding == Encoding::Cdr { CDR_PREAMBLE.to_vec() } else { Vec::new() };
        let mut writer = Writer { bytes, encoding };
        self.write(&mut writer);
        writer.bytes
    }

    /// Trailing bytes are ignored, so a `Header` can be decoded from the start of any stamped message.
    fn decode(bytes: &[u8], encoding: Encoding) -> Result<Self> {
        Self::read(&mut Reader::new(bytes, encoding)?)
    }
}

macro_rules! impl_numeric_fields {
    ($($type:ty = $name:literal),*) => {$(
        impl Field for $type {
            const TYPE: Type = Type::Primitive($name);

            fn write(&self, writer: &mut Writer) {
                writer.write_aligned(size_of::<Self>(), &self.to_le_bytes());
            }

            fn read(reader: &mut Reader) -> Result<Self> {
                let raw = bytemuck::pod_read_unaligned(reader.read_aligned(size_of::<Self>(), size_of::<Self>())?);
                Ok(if reader.big_endian { Self::from_be_bytes(raw) } else { Self::from_le_bytes(raw) })
            }

            fn write_many(values: &[Self], writer: &mut Writer) {
                writer.write_aligned(size_of::<Self>(), bytemuck::cast_slice(values));
            }

            fn read_many(count: usize, reader: &mut Reader) -> Result<Vec<Self>> {
                let raw = reader.read_aligned(size_of::<Self>(), count.saturating_mul(size_of::<Self>()))?;
                let raw = raw.as_chunks().0.iter().copied();
                Ok(match reader.big_endian {
                    true => raw.map(Self::from_be_bytes).collect(),
                    false => raw.map(Self::from_le_bytes).collect(),
                })
            }
        }
    )*};
}
impl_numeric_fields!(u8 = "uint8", u32 = "uint32", u64 = "uint64", f32 = "float32", f64 = "float64");

impl Field for bool {
    const TYPE: Type = Type::Primitive("bool");

    fn write(&self, writer: &mut Writer) {
        u8::from(*self).write(writer);
    }

    fn read(reader: &mut Reader) -> Result<Self> {
        Ok(u8::read(reader)? != 0)
    }
}

impl Field for String {
    const TYPE: Type = Type::Primitive("string");

    fn write(&self, writer: &mut Writer) {
        let terminator: &[u8] = if writer.encoding == Encoding::Cdr { &[0] } else { &[] };
        ((self.len() + terminator.len()) as u32).write(writer);
        writer.write_aligned(1, self.as_bytes());
        writer.write_aligned(1, terminator);
    }

    fn read(reader: &mut Reader) -> Result<Self> {
        let length = u32::read(reader)?;
        Ok(String::from_utf8_lossy(reader.read_aligned(1, length as usize)?)
            .trim_end_matches('\0')
            .to_owned())
    }
}

impl<T: Field> Field for Vec<T> {
    const TYPE: Type = Type::Array(&T::TYPE, None);

    fn write(&self, writer: &mut Writer) {
        (self.len() as u32).write(writer);
        T::write_many(self, writer);
    }

    fn read(reader: &mut Reader) -> Result<Self> {
        T::read_many(u32::read(reader)? as usize, reader)
    }
}

/// A covariance matrix of `N` entries. All zeros means unknown.
#[derive(Clone, Debug, PartialEq)]
pub struct Covariance<const N: usize>(pub [f64; N]);

impl<const N: usize> Default for Covariance<N> {
    fn default() -> Self {
        Self([0.0; N])
    }
}

impl Covariance<9> {
    /// In an Imu message, a first entry of -1 marks a quantity that the sensor does not measure.
    pub const UNMEASURED: Self = Self([-1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0]);

    /// The covariance of three independent axes.
    pub fn from_variance(variance: f64) -> Self {
        Self(std::array::from_fn(|index| if index % 4 == 0 { variance } else { 0.0 }))
    }
}

impl<const N: usize> Field for Covariance<N> {
    const TYPE: Type = Type::Array(&f64::TYPE, Some(N));

    fn write(&self, writer: &mut Writer) {
        f64::write_many(&self.0, writer);
    }

    fn read(reader: &mut Reader) -> Result<Self> {
        Ok(Self(f64::read_many(N, reader)?.try_into().expect("N values were read")))
    }
}

/// ROS's `byte`, which differs from `uint8` in a definition's checksum.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Byte(pub u8);

impl Field for Byte {
    const TYPE: Type = Type::Primitive("byte");

    fn write(&self, writer: &mut Writer) {
        self.0.write(writer);
    }

    fn read(reader: &mut Reader) -> Result<Self> {
        u8::read(reader).map(Self)
    }
}

/// A header's sequence number, which only ROS 1 has.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Seq(pub Option<u32>);

impl Field for Seq {
    const TYPE: Type = Type::Seq;

    fn write(&self, writer: &mut Writer) {
        if writer.encoding == Encoding::Ros1 {
            self.0.unwrap_or(0).write(writer);
        }
    }

    fn read(reader: &mut Reader) -> Result<Self> {
        (reader.encoding == Encoding::Ros1).then(|| u32::read(reader)).transpose().map(Self)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Time {
    pub nanos: u64,
}

impl Time {
    const NANOS_PER_SECOND: u64 = 1_000_000_000;
    /// ROS 2 counts seconds in an `int32`.
    pub const MAX_NANOS: u64 = i32::MAX as u64 * Self::NANOS_PER_SECOND;
}

impl Field for Time {
    const TYPE: Type = Type::Time;

    fn write(&self, writer: &mut Writer) {
        ((self.nanos / Self::NANOS_PER_SECOND) as u32).write(writer);
        ((self.nanos % Self::NANOS_PER_SECOND) as u32).write(writer);
    }

    fn read(reader: &mut Reader) -> Result<Self> {
        let (seconds, nanos) = (u32::read(reader)?, u32::read(reader)?);
        Ok(Self { nanos: u64::from(seconds) * Self::NANOS_PER_SECOND + u64::from(nanos) })
    }
}

/// Generates each message's struct, serialisation and definition from one list of fields.
macro_rules! messages {
    ($($package:literal / $name:ident $([$($constant:literal),*])? { $($field:ident: $type:ty),* $(,)? })*) => {$(
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $name {
            $(pub $field: $type),*
        }

        impl Message for $name {
            const SPEC: &'static Spec = &Spec {
                package: $package,
                name: stringify!($name),
                constants: &[$($($constant),*)?],
                fields: &[$((stringify!($field), <$type>::TYPE)),*],
            };
        }

        impl Field for $name {
            const TYPE: Type = Type::Message(Self::SPEC);

            fn write(&self, writer: &mut Writer) {
                $(self.$field.write(writer);)*
            }

            fn read(reader: &mut Reader) -> Result<Self> {
                Ok(Self { $($field: Field::read(reader)?),* })
            }
        }
    )*};
}
pub(super) use messages;
