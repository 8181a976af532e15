//! Reads all of its input and echoes it through a buffer, except the lines that ask for something else.

use std::hint::black_box;
use std::io::{self, BufWriter, Write};
use std::{env, fs, process};

fn main() -> io::Result<()> {
    if env::args().any(|arg| arg == "-h") {
        return Ok(());
    }
    let mut out = BufWriter::new(io::stdout().lock());
    for line in io::read_to_string(io::stdin())?.lines() {
        match line {
            "args" => writeln!(out, "{:?}", Vec::from_iter(env::args().skip(1)))?,
            "env" => writeln!(out, "{:?}", Vec::from_iter(env::vars()))?,
            "files" => writeln!(out, "{}", fs::read_dir("/").is_ok())?,
            "nothing" => {}
            "odd" => write!(out, "one\r\n\nunfinished")?,
            "binary" => out.write_all(b"\xff\n")?,
            "long" => writeln!(out, "{}", "x".repeat(5000))?,
            "give up" => {
                eprintln!("giving up");
                process::exit(3)
            }
            "exit" => process::exit(3),
            "panic" => panic!("asked to panic with {:?}", env::var("TOKEN")),
            "hog" => drop(black_box(vec![1_u8; 64 << 20])),
            "flood" => loop {
                writeln!(out, "more")?;
            },
            "spin" => loop {
                black_box(());
            },
            line => writeln!(out, "{line}")?,
        }
    }
    out.flush()
}
