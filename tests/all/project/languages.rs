//! A new project in each language builds, passes its cases and runs.

use std::fs;
use std::path::Path;
use std::process::Command;

use wasmill_tests::{Running, Scratch, repo};

use super::paths::assert_has_no_local_path;
use super::{build, finish, have, project, with_rust};

/// No package may be named so, and a shell would take it apart.
const DIR: &str = "1 café's $HOME";

fn path(name: &str) -> String {
    format!("{DIR}/{name}")
}

fn append(scratch: &Scratch, name: &str, text: &str) {
    scratch.write(&path(name), scratch.read(&path(name)) + text);
}

fn run(scratch: &Scratch, job: &str, input: &str) -> String {
    let mut job = Running::spawn(scratch.command(&["run", &path(job)]));
    job.send(input);
    job.finish().ok().stdout
}

/// What the project's function `extra` makes of a line.
fn extra(scratch: &Scratch, line: &str) -> String {
    let job = r#"modules.m.path = "module.wasm"
        step = [{ source = "stdin" }, { flat_map = "m.extra" }, { sink = "stdout" }]"#;
    scratch.write(&path("extra.toml"), job);
    run(scratch, "extra.toml", line)
}

/// Builds, tests and runs the project.
fn works(scratch: &Scratch) {
    let built = build(scratch, &[DIR]).ok();
    assert!(built.stdout.starts_with(&format!("built {DIR}/module.wasm (")), "{}", built.stdout);
    for function in [["split", "flat_map"], ["add", "reduce"]] {
        let is_listed = |line: &str| line.split_whitespace().take(2).eq(function);
        assert!(built.stdout.lines().any(is_listed), "{}", built.stdout);
    }
    assert_has_no_local_path(&scratch.path(&path("module.wasm")));
    scratch.wasmill(&["test", DIR]).ok();
    assert_eq!(run(scratch, "job.toml", "to be\nto\n"), "to\t1\nbe\t1\nto\t2\n");
}

/// Spoils `source`. The compiler's own message must come through, and the last module must stay.
fn reports_a_mistake(scratch: &Scratch, source: &str) {
    assert!(scratch.read(&path("README.md")).contains(source));
    let module = || fs::read(scratch.path(&path("module.wasm"))).unwrap();
    let before = module();
    append(scratch, source, "\n)\n");
    let file = source.rsplit('/').next().unwrap();
    assert_eq!(build(scratch, &[DIR]).fails(1, &[file, "error: the build failed"]).stdout, "");
    assert!(module() == before);
}

fn check(scratch: &Scratch, source: &str) {
    works(scratch);
    reports_a_mistake(scratch, source);
}

#[test]
fn rust_inside_another_workspace() {
    let scratch = project(DIR, "rust");
    scratch.write("Cargo.toml", "[workspace]\n");
    let functions = "
#[wasmill_udf::map]
fn extra(wasmill_udf::Json(number): wasmill_udf::Json<f64>) -> f64 {
    number
}

#[wasmill_udf::map]
fn double(number: &str) -> i64 {
    number.parse::<i64>().unwrap() * 2
}
";
    append(&scratch, "src/lib.rs", functions);
    works(&scratch);
    assert_eq!(extra(&scratch, "985.6906946328695"), "985.6906946328695\n");
    let mut call = scratch.spawn(&["call", &path("module.wasm"), "double"]);
    call.send(format!("{}\n", i64::MAX));
    call.finish().fails(1, &["multiply with overflow", "double at src/lib.rs:"]);
    let mut cargo = Command::new("cargo");
    let tests = finish(with_rust(cargo.arg("test").current_dir(scratch.path(DIR)))).ok();
    assert!(tests.stdout.contains("each_word_counts_once ... ok"), "{}", tests.stdout);
    reports_a_mistake(&scratch, "src/lib.rs");
}

#[test]
fn c() {
    if have(&["python3"]) {
        check(&project(DIR, "c"), "src/wordcount.c");
    }
}

#[test]
fn zig() {
    if have(&["python3"]) {
        check(&project(DIR, "zig"), "src/main.zig");
    }
}

#[test]
fn go_inside_another_module_and_workspace() {
    if have(&["go"]) {
        let scratch = project(DIR, "go");
        scratch.write("go.mod", "module outer\n\ngo 1.21\n");
        scratch.write("go.work", "go 1.21\n\nuse .\n");
        check(&scratch, "main.go");
    }
}

#[test]
fn assemblyscript() {
    if have(&["node", "npm"]) {
        check(&project(DIR, "assemblyscript"), "assembly/index.ts");
    }
}

#[test]
fn python_with_a_package_from_pypi() {
    if !have(&["python3"]) {
        return;
    }
    let scratch = project(DIR, "python");
    append(&scratch, "requirements.txt", "idna==3.10\n");
    let function = "
import idna

@udf.flat_map
def extra(name: str) -> Iterator[str]:
    yield idna.encode(name).decode()
";
    append(&scratch, "functions.py", function);
    check(&scratch, "functions.py");
    assert_eq!(extra(&scratch, "bücher"), "xn--bcher-kva\n");
}

#[test]
fn javascript_with_a_package_from_npm() {
    if !have(&["node", "npm"]) {
        return;
    }
    let scratch = project(DIR, "js");
    let mut package: serde_json::Value =
        serde_json::from_str(&scratch.read(&path("package.json"))).unwrap();
    package["dependencies"]["ms"] = "2.1.3".into();
    scratch.write(&path("package.json"), package.to_string());
    let function = r#"
import ms from "ms";

export const extra = flatMap({ input: text, output: i64 }, (span, out) => out.emit(ms(span)));
"#;
    append(&scratch, "src/index.js", function);
    check(&scratch, "src/index.js");
    assert_eq!(extra(&scratch, "2 days"), "172800000\n");
    assert!(!build(&scratch, &[DIR]).stderr.contains("fetching"));
}

#[test]
fn typescript() {
    if have(&["node", "npm"]) {
        let scratch = project(DIR, "ts");
        append(&scratch, "src/index.ts", "type Count = bigint;\n");
        check(&scratch, "src/index.ts");
    }
}

/// A project with the SDK's own test functions added, and `typed.test.toml` for them.
fn jvm_project(language: &str) -> Scratch {
    let (scratch, tests) = (project(DIR, language), repo("udf-sdk/java/tests/module"));
    let copy = |from: &Path, folder: &str| {
        let name = from.file_name().unwrap().to_str().unwrap();
        scratch.write(&path(&format!("{folder}{name}")), fs::read(from).unwrap());
    };
    copy(&tests.join("typed.test.toml"), "");
    for file in tests.join(language).read_dir().unwrap() {
        copy(&file.unwrap().path(), &format!("src/main/{language}/"));
    }
    scratch
}

#[test]
fn java_with_a_library_behaves_as_on_the_jvm() {
    if !have(&["javac", "mvn"]) {
        return;
    }
    let scratch = jvm_project("java");
    let library = "<dependencies><dependency><groupId>commons-codec</groupId>
        <artifactId>commons-codec</artifactId><version>1.17.1</version></dependency>";
    let pom = scratch.read(&path("pom.xml")).replace("<dependencies>", library);
    scratch.write(&path("pom.xml"), pom);
    let function = "
class Extra implements wasmill.udf.MapFunction<String, String> {
  public String map(String name) {
    return new org.apache.commons.codec.language.Soundex().soundex(name);
  }
}";
    scratch.write(&path("src/main/java/Extra.java"), function);
    check(&scratch, "src/main/java/wordcount/WordCount.java");
    assert_eq!(extra(&scratch, "Robert"), "R163\n");

    let job = r#"modules.m = { path = "module.wasm", timeout = "60s" }
        step = [{ source = "stdin" }, { flat_map = "m.jdk_lines" }, { sink = "stdout" }]"#;
    scratch.write(&path("jdk.toml"), job);
    let mut java = Command::new("java");
    java.arg("-Dfile.encoding=UTF-8").arg(repo("udf-sdk/java/tests/module/java/Jdk.java"));
    let (expected, found) = (finish(&mut java).ok().stdout, run(&scratch, "jdk.toml", "run"));
    for (expected, found) in expected.lines().zip(found.lines()) {
        assert_eq!(found, expected);
    }
    assert_eq!(found.lines().count(), expected.lines().count());
}

#[test]
fn kotlin() {
    if have(&["javac", "mvn"]) {
        check(&jvm_project("kotlin"), "src/main/kotlin/WordCount.kt");
    }
}
