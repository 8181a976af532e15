//! One job with many cases, each of which must give the rows of a query.

use fastrand::Rng;
use wasmill_tests::Scratch;

use super::cell::Cell;
use super::duckdb::{self, Table};

/// What `[state] memory` is set to where state must go to disk.
const LITTLE_MEMORY: &str = "state.memory = '64KiB'\n";

pub struct Case {
    /// The inside of a step's table, without its `id`.
    pub step: String,
    /// Its columns are named for paths in the output's JSON, such as `time` or `value.total`.
    pub sql: String,
    /// Rows that agree in so many first columns must come in the query's order. Others may not.
    pub ordered_within: usize,
    /// A query for the step's `errors`, if it is to have any.
    pub errors: Option<String>,
}

impl Case {
    pub fn new(step: String, sql: String) -> Self {
        Case { step, sql, ordered_within: usize::MAX, errors: None }
    }
}

pub struct Comparison {
    pub scratch: Scratch,
    pub cases: Vec<Case>,
    settings: String,
    /// The job's sources, and the statements that load the same files into DuckDB.
    sources: String,
    setup: String,
}

impl Comparison {
    /// A job at a random parallelism.
    pub fn new(rng: &mut Rng) -> Self {
        Comparison {
            scratch: Scratch::default(),
            cases: Vec::new(),
            settings: format!("parallelism = {}\n", rng.usize(1..=4)),
            sources: String::new(),
            setup: String::new(),
        }
    }

    pub fn limit_memory(&mut self) {
        self.settings += LITTLE_MEMORY;
    }

    /// Adds a file source with these further `keys`, and the `sql` that makes a table of it.
    pub fn source(&mut self, id: &str, keys: &str, sql: &str) {
        self.sources += &format!("{{ id = '{id}', source = 'file', {keys} }},\n");
        self.setup += &format!("{sql};\n");
    }

    /// Runs both. Each output comes with what DuckDB has in the same columns, and a description.
    pub fn run(&self) -> Vec<Outcome<'_>> {
        let (mut steps, mut sql, mut outputs) = (self.sources.clone(), self.setup.clone(), vec![]);
        for (index, case) in self.cases.iter().enumerate() {
            steps += &format!("{{ id = 'case{index}', {} }},\n", case.step);
            let errors = case.errors.as_ref().map(|query| (".errors", query));
            for (side, query) in [("", &case.sql)].into_iter().chain(errors) {
                let (id, path) = (format!("case{index}{side}"), format!("case{index}{side}.jsonl"));
                steps += &format!("{{ input = '{id}', sink = 'file', path = '{path}' }},\n");
                sql += &format!("{query};\n");
                outputs.push((case, query, path));
            }
        }
        self.scratch.job(&[], &format!("{}step = [\n{steps}]\n", self.settings));
        let job = self.scratch.spawn(&["run", "job.toml"]);
        let tables = duckdb::query(&self.scratch, &sql);
        job.finish().ok();
        assert_eq!(tables.len(), outputs.len());
        let outcomes = outputs.into_iter().zip(tables).map(|((case, query, path), table)| {
            Outcome::new(case, query, &self.scratch.read(&path), table)
        });
        outcomes.collect()
    }

    /// Runs both, and fails with a list of the cases that differ.
    #[track_caller]
    pub fn assert_same(&self) {
        let outcomes = self.run();
        let empty = outcomes.iter().filter(|outcome| outcome.expected.is_empty()).count();
        assert!(empty * 2 < outcomes.len(), "{empty} cases have no rows to compare");
        let differences = Vec::from_iter(outcomes.iter().flat_map(Outcome::differences));
        let (settings, sources) = (&self.settings, &self.sources);
        assert!(differences.is_empty(), "\n{settings}{sources}\n{}", differences.join("\n\n"));
    }
}

/// The rows of one output and of its query, sorted alike.
pub struct Outcome<'a> {
    case: &'a Case,
    query: &'a str,
    columns: Vec<String>,
    pub actual: Vec<Vec<Cell>>,
    pub expected: Vec<Vec<Cell>>,
}

impl<'a> Outcome<'a> {
    fn new(case: &'a Case, query: &'a str, output: &str, table: Table) -> Self {
        let Table { columns, rows: mut expected } = table;
        let row = |line: &str| {
            let record = Cell::parse(line);
            let absent = |path| panic!("there is no `{path}` in {line}\nof {}", case.step);
            Vec::from_iter(
                columns.iter().map(|it| record.at(it).unwrap_or_else(|| absent(it)).clone()),
            )
        };
        let mut actual = Vec::from_iter(output.lines().map(row));
        let sorted = case.ordered_within.min(columns.len());
        for rows in [&mut actual, &mut expected] {
            rows.sort_by(|a, b| a[..sorted].partial_cmp(&b[..sorted]).unwrap());
        }
        Outcome { case, query, columns, actual, expected }
    }

    /// The first difference, if there is one.
    fn differences(&self) -> Option<String> {
        let Outcome { case, query, columns, actual, expected } = self;
        let differs = |(ours, theirs): (&Vec<Cell>, &Vec<Cell>)| {
            let column = ours.iter().zip(theirs).position(|(a, b)| !a.matches(b))?;
            Some(format!(
                "`{}` differs:\n  ours:   {ours:?}\n  DuckDB: {theirs:?}",
                columns[column]
            ))
        };
        let (ours, theirs) = (actual.len(), expected.len());
        let first = actual.iter().zip(expected).find_map(differs);
        let first = first.or_else(|| (ours != theirs).then(|| "one side has more".into()))?;
        Some(format!("{}\n{query}\n{ours} rows, and DuckDB has {theirs}; {first}", case.step))
    }
}
