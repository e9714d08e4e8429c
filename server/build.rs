//! Compiles the viewer to wasm and compresses the page's files, for the binary to embed.
//!
//! So a plain `cargo run` or `cargo install` builds everything, and no built file is committed.

use std::hash::{DefaultHasher, Hasher};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Context, Result, ensure};

const WASM: &str = "wasm32-unknown-unknown";

fn main() -> Result<()> {
    let root = PathBuf::from(env::var("CARGO_MANIFEST_DIR")?).join("..");
    let out = PathBuf::from(env::var("OUT_DIR")?);
    let is_release = env::var("PROFILE")? == "release";
    // Only the `dist` profile optimises this package fully. Its users download the page over a network.
    let is_packaged = env::var("OPT_LEVEL")? == "3";
    for input in ["web", "static", "crates/core/src", "Cargo.toml"] {
        println!("cargo::rerun-if-changed={}", root.join(input).display());
    }

    // Clippy produces no binary, so it needs no assets.
    println!("cargo::rerun-if-env-changed=CLIPPY_ARGS");
    if env::var_os("CLIPPY_ARGS").is_some() {
        return Ok(fs::write(out.join("assets.rs"), "&[]")?);
    }

    ensure_wasm_target()?;
    let bound = out.join("viewer");
    wasm_bindgen_cli_support::Bindgen::new()
        .input_path(compile_viewer(&root, &out, is_release)?)
        .out_name("viewer")
        .web(true)?
        .typescript(false)
        .omit_default_module_path(false)
        .generate(&bound)?;

    let mut table = String::new();
    for entry in fs::read_dir(root.join("static"))?.chain(fs::read_dir(bound)?) {
        table += &embed(&entry?.path(), &out, is_packaged)?;
    }
    Ok(fs::write(out.join("assets.rs"), format!("&[{table}]"))?)
}

fn ensure_wasm_target() -> Result<()> {
    let printed =
        Command::new(env::var("RUSTC")?).args(["--print", "target-libdir", "--target", WASM]).output()?;
    if Path::new(String::from_utf8_lossy(&printed.stdout).trim()).is_dir() {
        return Ok(());
    }
    println!("cargo::warning=the viewer needs Rust's wasm target; running `rustup target add {WASM}`");
    let added = Command::new("rustup").args(["target", "add", WASM]).status();
    ensure!(
        added.is_ok_and(|status| status.success()),
        "the viewer needs Rust's standard library for {WASM}, and rustup could not add it; install it from where \
         your Rust came from (conda-forge calls it rust-std-{WASM})"
    );
    Ok(())
}

fn compile_viewer(root: &Path, out: &Path, is_release: bool) -> Result<PathBuf> {
    // The outer build locks its own directory. One beside it is shared by builds and checks.
    // Cargo documents `<profile>/build`, but not how deep below it a script's output lies.
    let beside_profiles = out.ancestors().skip_while(|directory| !directory.ends_with("build")).nth(2);
    let target = beside_profiles.unwrap_or(out).join("viewer");
    let profile = if is_release { "viewer" } else { "viewer-dev" };
    let status = Command::new(env::var("CARGO")?)
        .current_dir(root)
        .args([
            "build",
            "--package",
            "lidarscope-web",
            "--target",
            WASM,
            "--profile",
            profile,
            "--target-dir",
        ])
        .arg(&target)
        // The host's flags and clippy must not leak in. Erased components make a smaller viewer, and sooner.
        .env("CARGO_ENCODED_RUSTFLAGS", "-Ctarget-feature=+simd128\x1f--cfg=erase_components")
        .env("CARGO_BUILD_BUILD_DIR", &target)
        .env_remove("RUSTC_WORKSPACE_WRAPPER")
        .status()?;
    ensure!(status.success(), "the viewer did not compile");
    Ok(target.join(WASM).join(profile).join("lidarscope_web.wasm"))
}

/// Returns the file's row of the table of assets.
fn embed(path: &Path, out: &Path, is_packaged: bool) -> Result<String> {
    let name = path.file_name().and_then(|name| name.to_str()).context("a file of the page has no name")?;
    let bytes = fs::read(path)?;
    let (brotli_path, gzip_path) = (out.join(format!("{name}.br")), out.join(format!("{name}.gz")));

    let mut brotli = brotli::CompressorWriter::new(Vec::new(), 4096, if is_packaged { 11 } else { 3 }, 22);
    brotli.write_all(&bytes)?;
    fs::write(&brotli_path, brotli.into_inner())?;
    let mut gzip =
        flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::new(if is_packaged { 9 } else { 3 }));
    gzip.write_all(&bytes)?;
    fs::write(&gzip_path, gzip.finish()?)?;

    let mut hasher = DefaultHasher::new();
    hasher.write(&bytes);
    let etag = format!("W/\"{:x}\"", hasher.finish());
    Ok(format!(
        "Asset {{ name: {name:?}, etag: {etag:?}, plain: include_bytes!({path:?}), \
         brotli: include_bytes!({brotli_path:?}), gzip: include_bytes!({gzip_path:?}) }},"
    ))
}
