//! Fluvio's SmartEngine. It always counts fuel, and gives each call 2^62 units of it.

use anyhow::{Context, Result, bail};
use fluvio_protocol::record::Record;
use fluvio_smartengine::{
    DEFAULT_SMARTENGINE_VERSION, SmartEngine, SmartModuleChainBuilder, SmartModuleChainInstance,
    SmartModuleConfig,
};
use fluvio_smartmodule::dataplane::smartmodule::SmartModuleInput;

use crate::Host;
use crate::turn::{Digest, Turn, Work};

pub fn open(module: Vec<u8>) -> Result<SmartModuleChainInstance> {
    let config = SmartModuleConfig::builder().smartmodule_names(["bench".to_owned()]).build()?;
    let mut chain = SmartModuleChainBuilder::from((config, module));
    // Its SDK never frees a reply, so all turns together would pass the default of 1 GB.
    chain.set_store_memory_limit(2 << 30);
    chain.initialize(&SmartEngine::new())
}

impl Host for SmartModuleChainInstance {
    fn turn(&mut self, work: Work, batches: &[&[&str]]) -> Result<Turn> {
        let encode = |lines: &&[&str]| {
            let records = lines.iter().map(|line| Record::new(*line)).collect();
            SmartModuleInput::try_from_records(records, DEFAULT_SMARTENGINE_VERSION)
        };
        let inputs = batches.iter().map(encode).collect::<Result<Vec<_>, _>>()?;
        Turn::time(|digest| {
            for input in inputs {
                let output = self.process(input)?;
                if let Some(error) = output.error {
                    bail!(error);
                }
                let mut records = output.successes.iter();
                records.try_for_each(|it| read(work, it, digest)).context("a part is missing")?;
            }
            Ok(())
        })
    }
}

fn read(work: Work, record: &Record, digest: &mut Digest) -> Option<()> {
    let value: &[u8] = record.value.as_ref();
    let number = |at: usize| value.as_chunks().0.get(at).copied().map(i64::from_le_bytes);
    match work {
        Work::Identity => digest.add(value, []),
        Work::Split => digest.add(record.key()?.as_ref(), [number(0)?]),
        Work::Parse => digest.add(record.key()?.as_ref(), [number(0)?, number(1)?]),
    }
    Some(())
}
