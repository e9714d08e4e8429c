//! ROS 1's list of `name=value` fields, which is the header of a bag record and of a TCPROS connection.

use crate::error::{Error, Result, invalid};

pub struct Fields<'a>(Vec<(&'a [u8], &'a [u8])>);

impl<'a> Fields<'a> {
    pub fn parse(mut bytes: &'a [u8]) -> Result<Self> {
        let mut fields = Vec::new();
        while let Some((length, rest)) = bytes.split_first_chunk() {
            let required = u32::from_le_bytes(*length);
            let error = Error::UnexpectedEnd { required: required.into(), remaining: rest.len() as u64 };
            let (field, rest) = rest.split_at_checked(required as usize).ok_or(error)?;
            let equals = field.iter().position(|&byte| byte == b'=');
            let equals = equals.ok_or_else(|| invalid!("a header field has no `=`"))?;
            fields.push((&field[..equals], &field[equals + 1..]));
            bytes = rest;
        }
        Ok(Self(fields))
    }

    pub fn encode<V: AsRef<[u8]>>(fields: &[(&str, V)]) -> Vec<u8> {
        let field = |(name, value): &(&str, V)| {
            let length = (name.len() + 1 + value.as_ref().len()) as u32;
            [&length.to_le_bytes(), name.as_bytes(), b"=", value.as_ref()].concat()
        };
        fields.iter().flat_map(field).collect()
    }

    fn get(&self, name: &str) -> Result<&'a [u8]> {
        let found = self.0.iter().find(|(key, _)| *key == name.as_bytes());
        found.map(|(_, value)| *value).ok_or_else(|| invalid!("a header lacks the field `{name}`"))
    }

    pub fn get_text(&self, name: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(self.get(name)?).into_owned())
    }

    pub(crate) fn get_array<const N: usize>(&self, name: &str) -> Result<[u8; N]> {
        let value = self.get(name)?;
        value
            .try_into()
            .map_err(|_| invalid!("the header field `{name}` has {} bytes; expected {N}", value.len()))
    }
}
