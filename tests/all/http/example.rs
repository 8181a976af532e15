//! `examples/webhooks`.

use wasmill_tests::repo;

use super::rig::*;

#[test]
fn the_example_sums_its_sample_by_shop() {
    let (dir, example) = (Scratch::default(), repo("examples/webhooks"));
    let job = fs::read_to_string(example.join("job.toml")).unwrap();
    dir.write("job.toml", job.replace("listen = 8080", "listen = 0"));
    let (job, address) = start(&dir);
    post(&address, "", fs::read(example.join("orders.json")).unwrap()).is(200, r#"{"records":3}"#);
    let last = stop(job).json().pop().unwrap();
    assert_eq!(last, serde_json::json!({ "shop": "north", "orders": 2, "revenue": 42.5 }));
}
