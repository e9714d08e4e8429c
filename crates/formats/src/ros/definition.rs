//! Message definitions and checksums, which describe a message's layout to ROS tools.

use super::encoding::Encoding;

#[derive(Debug)]
pub enum Type {
    Primitive(&'static str),
    /// The element type, and the length if it is fixed.
    Array(&'static Type, Option<usize>),
    Message(&'static Spec),
    /// A primitive in ROS 1 and a message in ROS 2.
    Time,
    /// A `uint32` in ROS 1 and absent from ROS 2.
    Seq,
}

#[derive(Debug)]
pub struct Spec {
    pub package: &'static str,
    pub name: &'static str,
    pub constants: &'static [&'static str],
    pub fields: &'static [(&'static str, Type)],
}

const ROS2_TIME: Spec = Spec {
    package: "builtin_interfaces",
    name: "Time",
    constants: &[],
    fields: &[("sec", Type::Primitive("int32")), ("nanosec", Type::Primitive("uint32"))],
};

impl Type {
    fn format_name(&self, encoding: Encoding) -> Option<String> {
        Some(match (self, encoding) {
            (Self::Primitive(name), _) => (*name).to_owned(),
            (Self::Array(element, None), _) => format!("{}[]", element.format_name(encoding)?),
            (Self::Array(element, Some(length)), _) => {
                format!("{}[{length}]", element.format_name(encoding)?)
            }
            (Self::Time, Encoding::Ros1) => "time".to_owned(),
            (Self::Seq, Encoding::Ros1) => "uint32".to_owned(),
            _ => self.get_nested_spec(encoding)?.format_type_name(Encoding::Ros1),
        })
    }

    fn get_nested_spec(&self, encoding: Encoding) -> Option<&'static Spec> {
        match self {
            Self::Message(spec) => Some(spec),
            Self::Array(element, _) => element.get_nested_spec(encoding),
            Self::Time if encoding == Encoding::Cdr => Some(&ROS2_TIME),
            _ => None,
        }
    }
}

impl Spec {
    pub fn format_type_name(&self, encoding: Encoding) -> String {
        match encoding {
            Encoding::Ros1 => format!("{}/{}", self.package, self.name),
            Encoding::Cdr => format!("{}/msg/{}", self.package, self.name),
        }
    }

    /// Whether `type_name` names this message, in the ROS 1 or the ROS 2 form.
    pub fn is_named(&self, type_name: &str) -> bool {
        type_name.split('/').filter(|part| *part != "msg").eq([self.package, self.name])
    }

    /// The `.msg` text, followed by that of every nested message type.
    pub fn format_definition(&self, encoding: Encoding) -> String {
        let format_spec = |spec: &Spec| spec.format_lines(|field| field.format_name(encoding)) + "\n";
        let mut nested = Vec::new();
        self.collect_nested(encoding, &mut nested);
        nested.into_iter().fold(format_spec(self), |text, spec| {
            format!(
                "{text}{}\nMSG: {}\n{}",
                "=".repeat(80),
                spec.format_type_name(Encoding::Ros1),
                format_spec(spec)
            )
        })
    }

    /// ROS 1's checksum: of the definition, with each nested type replaced by its own checksum.
    pub fn compute_md5sum(&self) -> String {
        let text = self.format_lines(|field| {
            field
                .get_nested_spec(Encoding::Ros1)
                .map(Spec::compute_md5sum)
                .or(field.format_name(Encoding::Ros1))
        });
        format!("{:x}", md5::compute(text))
    }

    fn format_lines(&self, format_type: impl Fn(&Type) -> Option<String>) -> String {
        let constants = self.constants.iter().map(|&constant| constant.to_owned());
        let fields =
            self.fields.iter().filter_map(|(name, field)| Some(format!("{} {name}", format_type(field)?)));
        constants.chain(fields).collect::<Vec<_>>().join("\n")
    }

    fn collect_nested(&self, encoding: Encoding, found: &mut Vec<&'static Spec>) {
        for spec in self.fields.iter().filter_map(|(_, field)| field.get_nested_spec(encoding)) {
            if !found.iter().any(|existing| existing.name == spec.name) {
                found.push(spec);
                spec.collect_nested(encoding, found);
            }
        }
    }
}
