use glam::Vec3;
use lidarscope_core::cloud::{Cloud, Field};
use lidarscope_core::wire::{AvailableFields, FieldRequest, PackedCloud};
use rand::prelude::*;

/// Generates rings of varying range. Each point's segmentation label is its index, which identifies it after
/// reordering.
fn generate_rings(
    rng: &mut SmallRng,
    ring_count: usize,
    column_count: usize,
    scale_m: f32,
    in_firing_order: bool,
) -> Cloud {
    let points_m = (0..ring_count * column_count).map(|index| {
        let (ring, column) = if in_firing_order {
            (index % ring_count, index / ring_count)
        } else {
            (index / column_count, index % column_count)
        };
        let (azimuth, elevation) =
            (column as f32 / column_count as f32 * std::f32::consts::TAU, ring as f32 * 0.01 - 0.3);
        let range_m = scale_m * (1.5 + (azimuth * 3.0).sin()) + rng.random_range(-0.02..0.02);
        (glam::Vec2::from_angle(azimuth) * elevation.cos()).extend(elevation.sin()) * range_m
    });
    let points_m: Vec<Vec3> = points_m.collect();
    Cloud { segmentation: (0..points_m.len() as i32).collect(), points_m, ..Cloud::default() }
}

#[test]
fn quantised_points_round_trip_within_half_a_millimetre_with_their_attributes() {
    for seed in 0..120 {
        let rng = &mut SmallRng::seed_from_u64(seed);
        let (ring_count, column_count) = (rng.random_range(1..40), rng.random_range(0..200));
        let scale_m = *[0.001, 10.0, 1500.0, 9000.0].choose(rng).unwrap();
        let mut cloud = generate_rings(rng, ring_count, column_count, scale_m, seed % 2 == 0);
        if seed % 3 == 0 {
            cloud.points_m.shuffle(rng);
            cloud.points_m.iter_mut().step_by(7).for_each(|point_m| point_m[rng.random_range(0..3)] = 0.0);
        }
        let fraction = if seed % 5 == 0 { 0.37 } else { 1.0 };
        cloud.intensity = (0..cloud.len()).map(|_| f32::from(rng.random::<u8>()) * fraction).collect();

        let mut unpacked = PackedCloud::rounded(&cloud, None).unpack().unwrap();
        for ((point_m, intensity), &index) in
            unpacked.points_m.iter().zip(&unpacked.intensity).zip(&unpacked.segmentation)
        {
            assert!(
                point_m.abs_diff_eq(cloud.points_m[index as usize], 0.0005),
                "seed {seed}, point {index}"
            );
            assert_eq!(*intensity, cloud.intensity[index as usize]);
        }
        unpacked.segmentation.sort_unstable();
        assert_eq!(
            (unpacked.len(), unpacked.intensity.len(), &unpacked.segmentation),
            (cloud.len(), cloud.len(), &cloud.segmentation)
        );
        assert_eq!(PackedCloud::exact(&cloud, None).unpack().unwrap(), cloud);
    }
}

#[test]
fn only_the_requested_field_is_sent_and_each_value_stays_exact_and_with_its_point() {
    let rng = &mut SmallRng::seed_from_u64(3);
    let plain = generate_rings(rng, 16, 100, 10.0, true);
    let fields = vec![
        Field::from_values("a", Vec::from_fn(plain.len(), |_| rng.random::<i8>())),
        Field::from_values("b", Vec::from_fn(plain.len(), |_| rng.random::<u16>())),
        Field::from_values("c", Vec::from_fn(plain.len(), |_| f32::from_bits(rng.random()))),
        Field::from_values("d", Vec::from_fn(plain.len(), |_| 1.7e9 + rng.random::<f64>())),
    ];
    let cloud = Cloud { fields, ..plain.clone() };
    let get_size = |cloud| postcard::to_stdvec(&PackedCloud::rounded(cloud, None)).unwrap().len();
    assert_eq!(get_size(&cloud), get_size(&plain) + 2 * cloud.fields.len());
    for field in &cloud.fields {
        let request = FieldRequest::Named(field.name.to_string());
        let unpacked = PackedCloud::rounded(&cloud, Some(&request)).unpack().unwrap();
        let indices = Vec::from_iter(unpacked.segmentation.iter().map(|&index| index as u32));
        assert!(!indices.is_sorted());
        assert_eq!(unpacked.fields, [field.select(&indices)]);
        assert_eq!(
            PackedCloud::exact(&cloud, Some(&request)).unpack().unwrap().fields,
            [field.to_borrowed()]
        );
    }
}

#[test]
fn separate_colour_channels_are_offered_and_sent_as_one_field() {
    let fields = [("intensity", 9_u8), ("red", 1), ("green", 2), ("blue", 3)]
        .map(|(name, value)| Field::from_values(name, [value]));
    let packed =
        PackedCloud::rounded(&Cloud::from_fields(vec![Vec3::X], fields.into()), Some(&FieldRequest::Rgb));
    let names = ["red", "green", "blue"].map(str::to_owned).into();
    assert_eq!(packed.available_fields, AvailableFields { names, has_rgb: true });
    assert_eq!(packed.unpack().unwrap().fields, [Field::from_values("rgb", [0x01_02_03_u32])]);
}

#[test]
fn non_finite_points_are_encoded_unchanged() {
    let cloud = crate::make_cloud(&[[1.0, 2.0, 3.0], [f32::INFINITY, 0.0, 0.0], [f32::NAN, 0.0, 0.0]]);
    let unpacked = PackedCloud::rounded(&cloud, None).unpack().unwrap();
    assert_eq!((unpacked.len(), unpacked.without_misses().points_m), (3, vec![Vec3::new(1.0, 2.0, 3.0)]));
}

#[test]
fn a_sweep_takes_under_three_bytes_per_point_in_either_order() {
    for in_firing_order in [false, true] {
        let cloud = Cloud::from_points(
            generate_rings(&mut SmallRng::seed_from_u64(1), 32, 1024, 10.0, in_firing_order).points_m,
        );
        assert!(postcard::to_stdvec(&PackedCloud::rounded(&cloud, None)).unwrap().len() < 3 * cloud.len());
    }
}

#[test]
fn corrupted_bytes_give_an_error_or_a_consistent_cloud() {
    let rng = &mut SmallRng::seed_from_u64(2);
    let bytes =
        postcard::to_stdvec(&PackedCloud::rounded(&generate_rings(rng, 4, 50, 10.0, false), None)).unwrap();
    let mut error_count = 0;
    for _ in 0..3000 {
        let mut corrupted = bytes.clone();
        corrupted[rng.random_range(0..bytes.len())] = rng.random();
        match postcard::from_bytes::<PackedCloud>(&corrupted).ok().and_then(|packed| packed.unpack().ok()) {
            Some(cloud) => assert!([0, cloud.len()].contains(&cloud.segmentation.len())),
            None => error_count += 1,
        }
    }
    assert!(error_count > 0);
}
