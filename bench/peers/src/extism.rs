//! Extism, with one call for a batch. It has epoch checks whether or not a timeout is set.

use std::time::Duration;

use anyhow::Result;
use extism::{Manifest, Plugin, PluginBuilder, Wasm};

use crate::turn::{Digest, Turn, Work};
use crate::{Host, packed};

pub fn open(module: Vec<u8>) -> Result<Plugin> {
    let manifest = Manifest::new([Wasm::data(module)]).with_timeout(Duration::from_secs(3));
    PluginBuilder::new(manifest).with_wasi(true).with_cache_disabled().build()
}

impl Host for Plugin {
    fn turn(&mut self, work: Work, batches: &[&[&str]]) -> Result<Turn> {
        let pack = |lines: &&[&str]| {
            let mut batch = Vec::new();
            lines.iter().for_each(|line| packed::write(&mut batch, line.as_bytes(), []));
            batch
        };
        let inputs: Vec<_> = batches.iter().map(pack).collect();
        Turn::time(|digest| {
            for input in &inputs {
                let output: &[u8] = self.call(work.name(), &input[..])?;
                match work {
                    Work::Identity => read::<0>(output, digest),
                    Work::Split => read::<1>(output, digest),
                    Work::Parse => read::<2>(output, digest),
                }
            }
            Ok(())
        })
    }
}

fn read<const N: usize>(output: &[u8], digest: &mut Digest) {
    packed::read::<N>(output).for_each(|(bytes, numbers)| digest.add(bytes, numbers));
}
