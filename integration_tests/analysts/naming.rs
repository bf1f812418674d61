//! `naming: "snake_case"`.

use crate::harness::*;

fn orders(name: &str, fields: &[&str]) -> (Stream, Message) {
    let stream =
        fields.iter().fold(Stream::new(name).namespace("WebShop"), |stream, field| stream.field(field, "string"));
    (stream, record(name, fields.iter().map(|&field| (field, field)).collect()).namespace("WebShop"))
}

#[test]
fn words_in_new_tables_and_columns_are_parted() {
    let destination = Destination::new().with_config("naming", "snake_case");
    let (stream, record) = orders("SalesOrders", &["lastProcessingState", "HTTPStatus", "userId", "user_id"]);

    let plan = destination.plan(std::slice::from_ref(&stream));
    destination.sync(&[stream], &[record]);

    assert!(plan.contains("webshop.sales_orders") && plan.contains("last_processing_state"), "{plan}");
    assert_eq!(
        destination.rows("webshop.sales_orders"),
        [json!({
            "last_processing_state": "lastProcessingState", "http_status": "HTTPStatus",
            "user_id": "userId", "user_id_1": "user_id",
        })]
    );
}

#[test]
fn existing_names_stay_when_the_option_changes() {
    for (first, second, table, columns) in [
        ("lowercase", "snake_case", "webshop.salesorders", ["placedat", "paid_at"]),
        ("snake_case", "lowercase", "webshop.sales_orders", ["placed_at", "paidat"]),
    ] {
        let mut destination = Destination::new().with_config("naming", first);
        let (stream, record) = orders("SalesOrders", &["placedAt"]);
        destination.sync(&[stream], &[record]);

        destination.set_config("naming", second);
        let (stream, record) = orders("SalesOrders", &["placedAt", "paidAt"]);
        destination.sync(&[stream.overwrite()], &[record]);

        assert_eq!(destination.tables(), [table]);
        assert_eq!(destination.rows(table), [json!({columns[0]: "placedAt", columns[1]: "paidAt"})]);
    }
}

#[test]
fn the_names_of_an_adopted_table_stay() {
    let destination = Destination::new().with_config("naming", "snake_case");
    crate::syncs::fixtures::create_python_table(&destination, "salesorders", "placedat VARCHAR", "'old'");
    let (stream, record) = orders("SalesOrders", &["placedAt"]);

    destination.sync(&[stream], &[record]);

    assert_eq!(destination.tables(), ["main.salesorders"]);
    assert_eq!(destination.columns("salesorders"), ["placedat VARCHAR"]);
}

#[test]
fn the_members_of_a_struct_follow_it_too() {
    let destination = Destination::new().with_config("naming", "snake_case").with_config("nested_types", "native");
    let address = json!({"type": "object", "properties": {"postCode": {"type": "string"}}});

    destination.sync(
        &[Stream::new("t").field("homeAddress", address)],
        &[record("t", json!({"homeAddress": {"postCode": "N1"}}))],
    );

    assert_eq!(destination.column("t", "home_address.post_code"), ["N1"]);
}
