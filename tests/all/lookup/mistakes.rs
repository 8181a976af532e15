//! Mistakes in a lookup's settings, which need no server to find.

use super::*;

#[test]
fn check_names_each_mistake() {
    let http = |rest: &str| format!("{{ lookup = 'http', {rest} }}");
    let with_url = |url: &str| http(&format!("url = '{url}', args = ['id']"));
    let with_keys = |keys: &str| http(&format!("url = 'http://localhost/{{}}', {keys}"));
    let postgres =
        |keys: &str| format!("{{ lookup = 'postgres', url = 'host=localhost', {keys} }}");
    for (step, words) in [
        (with_url("localhost/{}"), "must begin with `http://`"),
        (with_url("file:///{}"), "must begin with `http://`"),
        (with_url("http://{}.localhost/"), "only in the path or the query"),
        (with_url("http://{}@localhost/"), "no place for the argument `id`"),
        (with_url("http://localhost/#{}"), "only in the path or the query"),
        (with_url("http://localhost/"), "no place for the argument `id`"),
        (with_url("http://localhost/{}/{}"), "2 places, and `args` has 1"),
        (with_url("http://localhost/{2}"), "a place 2"),
        (with_url("http://localhost/{}/{1}"), "one kind of place"),
        (with_url("http://localhost/{name}"), "`{name}`, and `args` has none"),
        (with_url("http://localhost/%2{}"), "`%25`"),
        (with_url("http://localhost/{"), "`%7B`"),
        (with_keys("args = ['id +']"), "error"),
        (with_keys("args = ['id'], as = ''"), "must name a member"),
        (with_keys("args = ['id'], concurrency = 0"), "from 1 to 10000"),
        (with_keys("args = ['id'], cache_size = '1MiB'"), "needs `cache`"),
        (with_keys("args = ['id'], query = ''"), "unknown key `query` for an http lookup"),
        (with_keys("args = ['id'], headers.a = \"b\\nc\""), "the header `a`"),
        (postgres("args = ['id']"), "`query` is missing"),
        (postgres("query = '', args = { id = 'id' }"), "must be a list"),
        (postgres("query = '', connections = 0"), "at least 1"),
        ("{ lookup = 'postgress' }".into(), "did you mean `postgres`?"),
    ] {
        job("", &[STDIN, &step, PRINT]).wasmill(&["check", "job.toml"]).fails(2, &[words]);
    }
}

#[test]
fn a_misspelt_argument_is_not_taken_for_a_missing_value() {
    let server = echo();
    let dir = job("", &[STDIN, &lookup(&server, "").replace("['id']", "['idd']"), PRINT]);
    assert_eq!(dir.run(records(0..3)).fails(1, &["did you mean `id`?"]).stdout, "");
}

#[test]
fn flink_refuses_a_lookup() {
    let server = echo();
    let dir = job("", &["{ source = 'file', path = 'in.jsonl' }", &lookup(&server, ""), PRINT]);
    let flink = format!("http://{}", server.address);
    dir.wasmill(&["submit", "job.toml", "--flink", &flink])
        .fails(2, &["a `lookup` step has no equal"]);
}
