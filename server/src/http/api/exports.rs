//! A lidar's revolution, map and scan as files.

use std::io::Write;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::Response;
use glam::{DQuat, DVec3};
use lidarscope_core::api::ErrorBody;
use lidarscope_core::api::sensors::LatestScan;
use lidarscope_core::cloud::Cloud;
use lidarscope_core::frames::{self, Transform, World};
use lidarscope_formats::cloud::{self, ExportFormat};
use serde::Deserialize;
use utoipa_axum::routes;

use super::sample_selector::SampleSelector;
use crate::http::download::{Export, serve_export, to_attachment};
use crate::http::error::ApiError;
use crate::http::state::{AppState, Routes, SharedState};
use crate::task::run_blocking;

pub fn build_routes() -> Routes {
    Routes::new()
        .routes(routes!(export_revolution))
        .routes(routes!(export_map))
        .routes(routes!(export_scan))
        .routes(routes!(export_scan_json))
        .routes(routes!(start_maps, stop_maps))
}

fn encode_cloud(
    name: String,
    cloud: &Cloud,
    pose: Option<&Transform<World, frames::Sensor>>,
    format: ExportFormat,
) -> Export {
    let content_type = if format == ExportFormat::Csv { "text/csv" } else { "application/octet-stream" };
    Export { name, content_type, bytes: cloud::write(cloud, pose, format), headers: Vec::new() }
}

#[derive(Clone, Copy, Default, PartialEq, Deserialize, utoipa::ToSchema)]
#[serde(rename_all = "snake_case")]
enum CoordinateFrame {
    #[default]
    Sensor,
    World,
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct RevolutionOptions {
    #[serde(default)]
    #[param(inline)]
    frame: CoordinateFrame,
}

/// The latest revolution, exact. In the sensor frame, a file's cloud has the file's own coordinates.
#[utoipa::path(get, path = "/api/sensors/{id}/cloud.{format}", operation_id = "turn",
    params(("id" = String, Path), ("format" = String, Path, description = "pcd, ply, csv, las, npy or records.npy"), RevolutionOptions, SampleSelector),
    responses((status = OK, content_type = "application/octet-stream"), (status = NOT_FOUND, body = ErrorBody),
        (status = SERVICE_UNAVAILABLE, body = ErrorBody)))]
async fn export_revolution(
    State(state): SharedState,
    Path((id, extension)): Path<(String, String)>,
    Query(options): Query<RevolutionOptions>,
    Query(selector): Query<SampleSelector>,
) -> Result<Response, ApiError> {
    let (sensor, format) = (state.find_sensor(&id)?, extension.parse().map_err(ApiError::not_found)?);
    let revolution = selector.select_frame(&state, &sensor).await?.1.revolution;
    let generate = move || {
        let pose = match options.frame {
            CoordinateFrame::World => Some(revolution.newest.world_from_sensor),
            CoordinateFrame::Sensor => (revolution.origin_m != DVec3::ZERO)
                .then(|| Transform::new(revolution.origin_m, DQuat::IDENTITY)),
        };
        let name = format!("{id}-{}.{extension}", revolution.newest.sequence);
        Ok(encode_cloud(name, &revolution.merge_slices(), pose.as_ref(), format))
    };
    serve_export(&state, generate).await
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct MapOptions {
    /// Only the points of the last `seconds` of simulated time.
    seconds: Option<f64>,
}

/// The slices accumulated since `POST /api/map`, in the world frame.
///
/// If the older part has been thinned, the file name and the header `x-lidarscope-voxel-size` give the voxel size in metres.
#[utoipa::path(get, path = "/api/sensors/{id}/map.{format}", operation_id = "map",
    params(("id" = String, Path), ("format" = String, Path, description = "pcd, ply, csv, las, npy or records.npy"), MapOptions, SampleSelector),
    responses((status = OK, content_type = "application/octet-stream"), (status = NOT_FOUND, body = ErrorBody),
        (status = CONFLICT, body = ErrorBody), (status = SERVICE_UNAVAILABLE, body = ErrorBody)))]
async fn export_map(
    State(state): SharedState,
    Path((id, extension)): Path<(String, String)>,
    Query(options): Query<MapOptions>,
    Query(selector): Query<SampleSelector>,
) -> Result<Response, ApiError> {
    let sensor = state.find_sensor(&id)?;
    let last = selector.select_sample(&state, &sensor).await?.filter(|_| selector.is_specific());
    let max_age_s = Some(options.seconds.unwrap_or(f64::INFINITY)).filter(|seconds| *seconds > 0.0);
    let max_age_s = max_age_s.ok_or_else(|| ApiError::bad_request("seconds must be above 0"))?;
    let maps = state.maps.lock().clone().ok_or_else(|| {
        ApiError::conflict("no map is being accumulated: POST /api/map first, or start lidarscope with --map")
    })?;
    let format = extension.parse().map_err(ApiError::not_found)?;
    let generate = move || {
        let map =
            maps.merge(&id, max_age_s, last.as_ref().map(|last| &*last.sample)).ok_or_else(
                || match &last {
                    Some(last) => ApiError::new(
                        StatusCode::GONE,
                        format!("the map of {id} does not hold sample {}", last.sample.header.sequence),
                    ),
                    None => ApiError::not_found(format!("{id}-map has no points yet")),
                },
            )?;
        let suffix = map.voxel_size_m.map_or_default(|size_m| format!("-thinned-{size_m}m"));
        let mut export = encode_cloud(
            format!("{id}-map{suffix}.{extension}"),
            &map.cloud,
            Some(&map.world_from_cloud),
            format,
        );
        export.headers.extend(map.voxel_size_m.map(|size_m| ("x-lidarscope-voxel-size", size_m.to_string())));
        Ok(export)
    };
    serve_export(&state, generate).await
}

/// Starts accumulating each lidar's map, unless that has been started.
#[utoipa::path(post, path = "/api/map", operation_id = "start_map", responses((status = NO_CONTENT)))]
async fn start_maps(State(state): SharedState) -> Result<StatusCode, ApiError> {
    state.start_maps().map(|()| StatusCode::NO_CONTENT).map_err(ApiError::internal)
}

/// Stops accumulating, and frees the maps.
#[utoipa::path(delete, path = "/api/map", operation_id = "stop_map", responses((status = NO_CONTENT)))]
async fn stop_maps(State(state): SharedState) -> StatusCode {
    let maps = state.maps.lock().take();
    run_blocking(move || drop(maps)).await;
    StatusCode::NO_CONTENT
}

#[derive(Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
struct ScanOptions {
    /// Bins the sample again with these scan settings, a JSON object.
    settings: Option<String>,
}

/// Returns the file name without its extension, and the scan.
async fn select_scan(
    state: &AppState,
    id: &str,
    selector: SampleSelector,
    options: ScanOptions,
) -> Result<(String, LatestScan), ApiError> {
    let (published, mut frame) = selector.select_frame(state, &*state.find_sensor(id)?).await?;
    if let Some(settings) = options.settings {
        let settings = serde_json::from_str(&settings).map_err(ApiError::bad_request)?;
        frame = run_blocking(move || frame.with_settings(settings)).await.map_err(ApiError::bad_request)?;
    }
    let name = format!("{id}-{}-scan", frame.revolution.newest.sequence);
    Ok((name, LatestScan { header: published.sample.header.clone(), cause: None, scan: frame.scan }))
}

/// The latest scan as a file, with the keys of `/scan`.
#[utoipa::path(get, path = "/api/sensors/{id}/scan.json", params(("id" = String, Path), SampleSelector, ScanOptions),
    responses((status = OK, body = LatestScan), (status = NOT_FOUND, body = ErrorBody)))]
async fn export_scan_json(
    State(state): SharedState,
    Path(id): Path<String>,
    Query(selector): Query<SampleSelector>,
    Query(options): Query<ScanOptions>,
) -> Result<Response, ApiError> {
    let (name, scan) = select_scan(&state, &id, selector, options).await?;
    Ok(to_attachment(
        &(name + ".json"),
        "application/json",
        serde_json::to_vec(&scan).map_err(ApiError::internal)?,
    ))
}

/// The latest scan, with a row for each beam. `inf` is free and `NaN` is unmeasured.
///
/// The headers `x-lidarscope-scan-frame` and `x-lidarscope-scan-pose` give the scan's `scan_frame` and `scan_pose`.
#[utoipa::path(get, path = "/api/sensors/{id}/scan.csv", operation_id = "scan_csv", params(("id" = String, Path), SampleSelector, ScanOptions),
    responses((status = OK, body = String, content_type = "text/csv"), (status = NOT_FOUND, body = ErrorBody)))]
async fn export_scan(
    State(state): SharedState,
    Path(id): Path<String>,
    Query(selector): Query<SampleSelector>,
    Query(options): Query<ScanOptions>,
) -> Result<Response, ApiError> {
    let (name, LatestScan { scan, .. }) = select_scan(&state, &id, selector, options).await?;
    let generate = move || {
        let mut bytes = b"angle_rad,range_m,intensity\n".to_vec();
        for (beam, range_m) in scan.ranges.iter().enumerate() {
            let intensity = scan.intensities.get(beam).map_or_default(f32::to_string);
            writeln!(bytes, "{},{range_m},{intensity}", scan.beam_angle_rad(beam))
                .map_err(ApiError::internal)?;
        }
        let pose = serde_json::to_string(&scan.sensor_from_scan).map_err(ApiError::internal)?;
        let headers =
            vec![("x-lidarscope-scan-frame", scan.frame.name().to_owned()), ("x-lidarscope-scan-pose", pose)];
        Ok(Export { name: name + ".csv", content_type: "text/csv", bytes, headers })
    };
    serve_export(&state, generate).await
}
