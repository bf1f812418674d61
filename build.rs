//! Lets a binary linked to DuckDB's prebuilt library find that library in its own folder,
//! or where the wheel installs it.

use std::env;

fn main() {
    println!("cargo:rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_BUNDLED").is_none() {
        let is_macos = env::var("CARGO_CFG_TARGET_OS").is_ok_and(|os| os == "macos");
        let own_folder = if is_macos { "@loader_path" } else { "$ORIGIN" };
        println!("cargo:rustc-link-arg=-Wl,-rpath,{own_folder}");
        println!("cargo:rustc-link-arg=-Wl,-rpath,{own_folder}/../lib/destination-motherduck");
    }
}
