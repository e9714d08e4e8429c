//! The options of the commands and routes that open cloud files.

use lidarscope_formats::cloud::Layout;
use lidarscope_formats::replay::{Axes, ReadOptions};

#[derive(clap::Args, Clone, Debug, Default)]
pub struct FileOptions {
    /// The clouds' axes
    #[arg(long, default_value = "flu")]
    pub axes: AxesOption,
    #[command(flatten)]
    pub layout: LayoutOptions,
}

impl FileOptions {
    pub fn to_read_options(&self) -> ReadOptions {
        ReadOptions { axes: self.axes.into(), layout: self.layout.to_layout() }
    }
}

#[derive(clap::Args, serde::Deserialize, utoipa::IntoParams, Clone, Debug, Default)]
#[into_params(parameter_in = Query)]
pub struct LayoutOptions {
    /// The columns of a cloud file that does not name them: x, y, z, angle, range, any field name, or _ to skip one
    #[arg(long, value_name = "NAME,...")]
    columns: Option<String>,
    /// The length unit of a cloud file [default: the one that it states, or else m]
    #[arg(long)]
    #[param(inline)]
    units: Option<LengthUnit>,
}

impl LayoutOptions {
    pub fn to_layout(&self) -> Layout {
        let names =
            self.columns.iter().filter(|names| !names.trim().is_empty()).flat_map(|names| names.split(','));
        let metres_per_unit = self.units.map(|unit| match unit {
            LengthUnit::M => 1.0,
            LengthUnit::Cm => 0.01,
            LengthUnit::Mm => 0.001,
            LengthUnit::Ft => 0.3048,
        });
        Layout { columns: names.map(|name| name.trim().to_owned()).collect(), metres_per_unit }
    }
}

#[derive(clap::ValueEnum, serde::Deserialize, utoipa::ToSchema, Clone, Copy, Debug)]
#[serde(rename_all = "snake_case")]
enum LengthUnit {
    M,
    Cm,
    Mm,
    Ft,
}

#[derive(clap::ValueEnum, serde::Deserialize, utoipa::ToSchema, Clone, Copy, Debug, Default)]
#[serde(rename_all = "snake_case")]
pub enum AxesOption {
    /// x forward, y left, z up, as in ROS
    #[default]
    Flu,
    /// x forward, y right, z down, as in AirSim's dumps
    Frd,
}

impl From<AxesOption> for Axes {
    fn from(axes: AxesOption) -> Self {
        match axes {
            AxesOption::Flu => Self::Flu,
            AxesOption::Frd => Self::Frd,
        }
    }
}
