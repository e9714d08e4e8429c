//! Reads the length unit from a LAS file's coordinate reference system, which is WKT or GeoTIFF keys.

use glam::DVec3;
use las::{Vlr, raw};

use super::find_vlr;
use crate::error::{Result, invalid};

const PROJECTION_USER_ID: &str = "LASF_Projection";
const WKT_RECORD_ID: u16 = 2112;
const GEOTIFF_RECORD_ID: u16 = 34735;

#[derive(Default)]
struct Units {
    is_geographic: bool,
    horizontal_m: Option<f64>,
    vertical_m: Option<f64>,
}

/// Without a stated unit, coordinates are metres, and heights have the unit of x and y.
pub(super) fn find_metres_per_unit(
    header: &raw::Header,
    vlrs: &[Vlr],
    warnings: &mut Vec<String>,
) -> Result<DVec3> {
    let wkt = find_vlr(vlrs, PROJECTION_USER_ID, WKT_RECORD_ID)
        .map_or_default(|text| parse_wkt(&String::from_utf8_lossy(text)));
    let keys = find_vlr(vlrs, PROJECTION_USER_ID, GEOTIFF_RECORD_ID).map_or_default(parse_geotiff_keys);
    let are_bounds_degrees =
        header.max_x.max(-header.min_x) <= 360.0 && header.max_y.max(-header.min_y) <= 90.0;
    if (wkt.is_geographic || keys.is_geographic) && are_bounds_degrees {
        return Err(invalid!(
            "x and y are longitude and latitude: project the file to metres, or pass --units m to read them as stored"
        ));
    }
    let horizontal_m = wkt.horizontal_m.or(keys.horizontal_m).unwrap_or(1.0);
    let vertical_m = wkt.vertical_m.or(keys.vertical_m).unwrap_or(horizontal_m);
    if [horizontal_m, vertical_m] != [1.0; 2] {
        warnings.push(format!(
            "the file's units are {horizontal_m:.7} m for x and y and {vertical_m:.7} m for z, so its coordinates are \
             converted to metres; --units m reads them as stored"
        ));
    }
    Ok(DVec3::new(horizontal_m, horizontal_m, vertical_m))
}

fn parse_wkt(text: &str) -> Units {
    let text = text.to_ascii_uppercase();
    let vertical_start = ["VERT_CS", "VERTCS", "VERTCRS"].iter().find_map(|keyword| text.find(keyword));
    let (horizontal, vertical) = text.split_at(vertical_start.unwrap_or(text.len()));
    // The unit of the axes follows those of the base system and of the projection's parameters.
    let parse_last_unit = |text: &str| {
        let mut arguments = text.rsplit_once("UNIT[")?.1.split([',', ']']);
        let (name, factor) = (arguments.next()?, arguments.next()?.trim().parse::<f64>().ok()?);
        // Some writers give a foot the factor 1, meaning the horizontal unit.
        let is_misstated = name.contains("FOOT") && factor == 1.0;
        (factor.is_normal() && factor > 0.0 && !is_misstated).then_some(factor)
    };
    let is_projected =
        ["PROJCS", "PROJCRS", "LOCAL_CS", "ENGCRS"].iter().any(|keyword| horizontal.contains(keyword));
    Units {
        is_geographic: !is_projected && horizontal.contains("GEOG"),
        horizontal_m: parse_last_unit(horizontal).filter(|_| is_projected),
        vertical_m: parse_last_unit(vertical),
    }
}

fn parse_geotiff_keys(directory: &[u8]) -> Units {
    const MODEL_TYPE_KEY: u16 = 1024;
    const GEOGRAPHIC_MODEL: u16 = 2;
    const LINEAR_UNIT_KEY: u16 = 3076;
    const VERTICAL_UNIT_KEY: u16 = 4099;
    // After a header of the same size, an entry is a key, a location (0 for an inline value), a count and a value.
    let entries = directory
        .as_chunks::<8>()
        .0
        .iter()
        .skip(1)
        .map(|entry| bytemuck::pod_read_unaligned::<[u16; 4]>(entry));
    let get_value = |key: u16| entries.clone().find(|entry| entry[..2] == [key, 0]).map(|entry| entry[3]);
    let get_unit_m = |key: u16| match get_value(key)? {
        9001 => Some(1.0),
        9002 => Some(0.3048),
        9003 => Some(1200.0 / 3937.0),
        _ => None,
    };
    Units {
        is_geographic: get_value(MODEL_TYPE_KEY) == Some(GEOGRAPHIC_MODEL),
        horizontal_m: get_unit_m(LINEAR_UNIT_KEY),
        vertical_m: get_unit_m(VERTICAL_UNIT_KEY),
    }
}
