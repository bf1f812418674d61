//! Catalogs, storage, credentials and extensions, under every command.

use std::fs;

use super::{CATALOGS, assert_each_row_is_there_once, local_lake, server_lake, streams, whole_sync};
use crate::harness::{Catalog, Destination, Lake, Run, Storage, for_each_in_parallel, json, lake_setting};

fn write(destination: &Destination) -> Run {
    destination.write(&streams("main", 1), &whole_sync("main", 1..=2))
}

#[track_caller]
fn assert_loads(destination: &Destination) -> Run {
    let run = write(destination);
    run.assert_success();
    assert_each_row_is_there_once(destination, "main", 1, 2);
    assert_no_secret(&run.stdout);
    run
}

#[track_caller]
fn assert_no_secret(output: &str) {
    let endpoint = format!(":{}", lake_setting("S3_PORT"));
    for secret in ["w0rd", "wrong-", "eu-north-9", &lake_setting("S3_KEY_ID"), &lake_setting("S3_SECRET"), &endpoint] {
        assert!(!output.contains(secret), "{secret} is in: {output}");
    }
}

#[test]
#[ignore = "needs make test-ducklake"]
fn every_command_works_on_every_catalog_and_storage() {
    let kinds = CATALOGS.into_iter().flat_map(|catalog| [(catalog, Storage::Folder), (catalog, Storage::S3)]);
    for_each_in_parallel(kinds, |(catalog, storage)| {
        let destination = Destination::on_lake(catalog, storage);
        assert!(destination.plan(&streams("main", 1)).contains("merged"));
        let check = destination.check();
        assert_eq!(check.only("connectionStatus")["status"], "SUCCEEDED", "{}", check.stdout);
        assert!(destination.all_tables().is_empty());

        assert_eq!(assert_loads(&destination).warnings(), [""; 0]);
        let second = destination.sync(&streams("main", 2), &whole_sync("main", 3..=5));

        assert_eq!(second.checkpoints(), [3, 4, 5]);
        assert_each_row_is_there_once(&destination, "main", 3, 5);
        let discover = destination.discover();
        assert_eq!(discover.only("destination_catalog")["operations"].as_array().unwrap().len(), 9);
        assert_no_secret(&[check.stdout, discover.stdout, destination.plan(&streams("main", 3))].concat());
        let files = destination.values("SELECT data_file FROM ducklake_list_files('warehouse', 'appended')");
        assert!(files[0].as_str().unwrap().starts_with(&destination.lake().data_path()), "{files:?}");
    });
}

#[test]
#[ignore = "needs make test-ducklake"]
fn plan_and_discover_create_no_lake() {
    for catalog in [Catalog::Sqlite, Catalog::DuckDb] {
        let destination = Destination::on_lake(catalog, Storage::Folder);

        destination.plan(&streams("main", 1));
        assert_eq!(destination.discover().only("destination_catalog")["operations"], json!([]));

        let mut names: Vec<_> = fs::read_dir(destination.folder()).unwrap().map(|it| it.unwrap().file_name()).collect();
        names.sort();
        assert_eq!(names, ["catalog.json", "config.json"]);
    }
}

#[test]
#[ignore = "needs make test-ducklake"]
fn an_existing_lake_needs_no_data_path() {
    for mut destination in [server_lake(), Destination::on_lake(Catalog::Postgres, Storage::Folder), local_lake()] {
        drop(destination.connect());
        destination.unset_config("data_path");
        assert_loads(&destination);
    }
}

#[test]
#[ignore = "needs make test-ducklake"]
fn lakes_in_two_schemas_of_one_database_stay_apart() {
    let mut destination = server_lake();
    assert_loads(&destination);

    destination.set_config("catalog_schema", "second lake");
    destination.set_config("data_path", destination.lake().data_path() + "second/");
    write(&destination).assert_success();

    assert_eq!(destination.discover().only("destination_catalog")["operations"].as_array().unwrap().len(), 9);
    assert_each_row_is_there_once(&destination, "main", 1, 2);
}

#[test]
#[ignore = "needs make test-ducklake"]
fn a_password_in_either_form_of_path_works_with_a_warning() {
    for is_url in [false, true] {
        let mut destination = server_lake();
        let (lake, port) = (destination.lake(), lake_setting("POSTGRES_PORT"));
        let path = match is_url {
            true => format!("ducklake:postgresql://loader:it's%20a%20p%40ss%2Fw0rd@127.0.0.1:{port}/{}", lake.name),
            false => format!(r"{} password='it\'s a p@ss/w0rd'", lake.path()),
        };
        destination.set_config("destination_path", path);
        destination.unset_config("catalog_password");

        assert_eq!(assert_loads(&destination).warnings_about("catalog_password").len(), 1);
    }
}

#[test]
#[ignore = "needs make test-ducklake"]
fn the_aws_variables_serve_where_the_options_are_blank() {
    let mut destination = server_lake()
        .with_env("AWS_ACCESS_KEY_ID", lake_setting("S3_KEY_ID"))
        .with_env("AWS_SECRET_ACCESS_KEY", lake_setting("S3_SECRET"))
        .with_env("AWS_REGION", "eu-north-9");
    destination.unset_config("s3_access_key_id");
    destination.unset_config("s3_secret_access_key");
    assert_loads(&destination);

    let overruled = server_lake()
        .with_config("s3_endpoint", Lake::s3_endpoint())
        .with_env("AWS_ENDPOINT_URL", Lake::s3_endpoint() + "/wrong-path")
        .with_env("AWS_ACCESS_KEY_ID", "wrong-key")
        .with_env("AWS_SECRET_ACCESS_KEY", "wrong-secret")
        .with_env("AWS_SESSION_TOKEN", "wrong-token");
    assert_loads(&overruled);
}

#[test]
#[ignore = "needs make test-ducklake"]
fn a_wrong_option_is_a_config_error_that_names_it_and_no_secret() {
    let server = format!("host=127.0.0.1 port={} user=loader", lake_setting("POSTGRES_PORT"));
    let cases = [
        ("catalog_password", json!("wrong-password"), "catalog_password"),
        ("catalog_password", json!(null), "catalog_password"),
        ("s3_secret_access_key", json!("wrong-secret"), "s3_secret_access_key"),
        ("s3_access_key_id", json!("wrong-key"), "s3_access_key_id"),
        ("s3_access_key_id", json!(null), "s3_access_key_id"),
        ("data_path", json!("s3://lake/elsewhere/"), "data_path"),
        ("data_path", json!("gs://lake/files/"), "data_path"),
        ("data_path", json!("s3://lake/files?s3_secret_access_key=wrong-place"), "data_path"),
        ("destination_path", json!(format!("ducklake:postgres:{server} dbname=absent")), "CREATE DATABASE"),
        ("destination_path", json!(format!("ducklake:postgres:{server} colour=red")), "destination_path"),
        ("destination_path", json!(format!("ducklake:postgres:{server} password='wrong-quote")), "destination_path"),
        ("destination_path", json!(format!("ducklake:{server} password=wrong-prefix")), "destination_path"),
        ("destination_path", json!("ducklake:"), "destination_path"),
    ];
    for_each_in_parallel(cases.into_iter(), |(option, value, advice)| {
        let destination = server_lake().with_config("s3_region", "eu-north-9").with_config(option, value);
        drop(destination.connect());

        for run in [destination.check(), write(&destination)] {
            let failure = &run.failures()[0];
            assert!(failure.failure_type == "config_error" && failure.message.contains(advice), "{failure:?}");
            assert!(run.states().is_empty());
            assert_no_secret(&run.stdout);
        }
    });
}

#[test]
#[ignore = "needs make test-ducklake"]
fn a_new_lake_on_a_server_needs_a_data_path() {
    let mut destination = server_lake();
    destination.unset_config("data_path");

    write(&destination).assert_failure("config_error", &["data_path"]);
}

#[test]
#[ignore = "needs make test-ducklake"]
fn only_the_extensions_that_the_path_needs_are_installed() {
    let destination = Destination::on_lake(Catalog::Sqlite, Storage::Folder);
    let installed = destination.folder().join("extensions");
    let repository = json!([{"name": "custom_extension_repository", "value": lake_setting("EXTENSIONS")}]);
    let destination =
        destination.with_config("extension_directory", installed.to_str()).with_config("settings", repository);

    assert_loads(&destination);

    let pattern = installed.join("*/*/*.duckdb_extension");
    let names =
        destination.values(&format!("SELECT parse_filename(file, true) FROM glob('{}') ORDER BY 1", pattern.display()));
    assert_eq!(names, ["ducklake", "sqlite_scanner"]);
}

#[test]
#[ignore = "needs make test-ducklake"]
fn motherducks_route_loads_a_managed_ducklake() {
    let lake = local_lake();
    drop(lake.connect());
    let extension = format!("SELECT file FROM glob('{}/*/*/ducklake.duckdb_extension')", lake_setting("EXTENSIONS"));
    let extension = lake.values(&extension).remove(0);
    let destination = lake
        .with_config("destination_path", "md:warehouse")
        .with_config("motherduck_api_key", "stand-in")
        .with_env("DUCKLAKE_EXTENSION", extension.as_str().unwrap())
        .with_env("FAILPOINTS", "remote_database_type=return(motherduck ducklake)");

    assert_eq!(assert_loads(&destination).warnings().len(), 1);
    destination.sync(&streams("main", 2), &whole_sync("main", 3..=5));

    assert_each_row_is_there_once(&destination, "main", 3, 5);
}
