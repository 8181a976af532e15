//! Java and Kotlin. The SDK's parent POM runs the whole toolchain, inside one JVM.

use std::env;
use std::ffi::{OsStr, OsString};
use std::path::PathBuf;
use std::process::Command;

use super::Project;
use crate::pypi::{self, Package};
use crate::{Error, MODULE, tool};

const OLDEST_JDK: u32 = 17;
/// Any Zig that fits this will do. Without one, the SDK fetches it.
const ZIG: Package = Package("ziglang==0.17.1");
/// A build is too short to repay the optimizing compiler, or a collector with threads. The last
/// option keeps Maven 3.8 from writing escape codes to what is no terminal.
const JVM_OPTIONS: &str = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -Djansi.noreset=true ";

pub(super) fn build(project: &Project) -> Result<PathBuf, Error> {
    let install = tool::system_package("maven default-jdk-headless", "maven");
    let mut maven = project.command(tool::require("mvn", &install)?);
    require_jdk()?;
    project.sdk_file("pom.xml")?;

    let mut options = OsString::from(JVM_OPTIONS);
    options.push(env::var_os("MAVEN_OPTS").unwrap_or_default());
    maven.env("MAVEN_OPTS", options);
    // In another locale, the JVM cannot open a path that is not ASCII.
    if cfg!(target_os = "linux") {
        maven.env("LC_ALL", "C.UTF-8");
    }
    // A fresh build folder has no class that the sources have since lost.
    let target = project.scratch.with_file_name("target");
    maven.args(["--batch-mode", "--quiet", "--strict-checksums", "-Dstyle.color=never"]);
    maven.arg(property("wasmill.target", &target)).arg(zig(project)?);
    tracing::info!("compiling with Maven, which first fetches what it does not have yet");
    tool::run(maven.args(["compile", "exec:java@module"]))?;
    Ok(target.join(MODULE))
}

/// Checks the JDK that Maven will take.
fn require_jdk() -> Result<(), Error> {
    let install = tool::system_package("openjdk-17-jdk-headless", "openjdk");
    let javac = match env::var_os("JAVA_HOME").filter(|home| !home.is_empty()) {
        Some(home) => PathBuf::from(home).join("bin/javac"),
        None => tool::require("javac", &install)?,
    };
    // It prints `javac 21` or `javac 17.0.15`. Java 8 does not know the option.
    let version = tool::ask(Command::new(&javac).arg("--version")).unwrap_or_default();
    let major = version.split([' ', '.', '-']).nth(1).and_then(|major| major.parse::<u32>().ok());
    if major.is_some_and(|major| major >= OLDEST_JDK) {
        return Ok(());
    }
    let needed = format!("this project needs JDK {OLDEST_JDK} or later");
    Err(Error::missing(format!("{needed}, which {} is not", javac.display()), install))
}

/// Tells the SDK of the Zig on the `PATH`, or else where to keep its own.
fn zig(project: &Project) -> Result<OsString, Error> {
    if let Some(zig) = tool::find("zig").filter(|zig| ZIG.fits(Command::new(zig).arg("version"))) {
        return Ok(property("wasmill.zig", zig));
    }
    let tools = pypi::tools_dir(project.cache).map_err(|why| {
        let help =
            "help: install it from https://ziglang.org/download/, so that `zig` is on the PATH";
        Error::Failed(format!("this project needs Zig, which cannot be fetched: {why}\n{help}"))
    })?;
    Ok(property("wasmill.tools", tools))
}

fn property(name: &str, value: impl AsRef<OsStr>) -> OsString {
    let mut argument = OsString::from(format!("-D{name}="));
    argument.push(value);
    argument
}
