//! The entries of the Colour list, which depend on the fields that the lidars have.

use std::collections::HashSet;

use lidarscope_core::wire::AvailableFields;

use crate::model::view::{ColourBy, Labelled, View};

#[derive(Clone, Debug, PartialEq)]
pub struct ColourChoice {
    colour_by: ColourBy,
    /// The field's name, for [`ColourBy::Field`].
    field_name: Option<String>,
}

impl ColourChoice {
    pub fn from_view(view: &View) -> Self {
        let field_name = view.colour_field.clone().filter(|_| view.colour_by == ColourBy::Field);
        Self { colour_by: view.colour_by, field_name }
    }

    pub fn apply_to(self, view: &mut View) {
        view.set_colour_by(self.colour_by);
        view.colour_field = self.field_name;
    }

    pub fn format_label(&self) -> String {
        self.field_name
            .as_ref()
            .map_or_else(|| self.colour_by.label().to_owned(), |name| format!("Field: {name}"))
    }

    /// Returns the fixed entries, then RGB and the fields of any of `lidars`. `selected` is listed even if none has it.
    pub fn list_all(lidars: &[&AvailableFields], selected: Self) -> Vec<Self> {
        let is_offered = |colour_by: &ColourBy| match colour_by {
            ColourBy::Rgb => lidars.iter().any(|fields| fields.has_rgb),
            other => *other != ColourBy::Field,
        };
        let fixed = ColourBy::LABELS.iter().map(|&(colour_by, _)| colour_by).filter(is_offered);
        let mut choices = Vec::from_iter(fixed.map(|colour_by| Self { colour_by, field_name: None }));
        let mut listed_names = HashSet::new();
        let names = lidars.iter().flat_map(|fields| &fields.names).filter(|name| listed_names.insert(*name));
        choices.extend(names.map(|name| Self { colour_by: ColourBy::Field, field_name: Some(name.clone()) }));
        if !choices.contains(&selected) {
            choices.push(selected);
        }
        choices
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_field_is_listed_once_and_a_missing_selection_stays_listed() {
        let make_fields =
            |names: [&str; 2], has_rgb| AvailableFields { names: names.map(str::to_owned).into(), has_rgb };
        let (first, second) = (make_fields(["ring", "t"], false), make_fields(["time", "ring"], true));
        let view = View { colour_by: ColourBy::Field, colour_field: Some("t".to_owned()), ..View::default() };
        let list_labels = |lidars: &[_]| {
            let choices = ColourChoice::list_all(lidars, ColourChoice::from_view(&view));
            Vec::from_iter(choices[8..].iter().map(ColourChoice::format_label))
        };
        assert_eq!(
            list_labels(&[&first, &second]),
            ["Flat", "RGB", "Field: ring", "Field: t", "Field: time"]
        );
        assert_eq!(list_labels(&[]), ["Flat", "Field: t"]);
    }
}
