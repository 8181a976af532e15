//! The jar that is uploaded. It has no classes: only the plan, the modules and their files.

use std::io::Write;

use super::plan::FlinkPlan;

/// It is in the binding jar, in Flink's `lib/`.
pub const MAIN_CLASS: &str = "wasmill.flink.job.Main";

pub fn pack(plan: &FlinkPlan) -> anyhow::Result<Vec<u8>> {
    let manifest = format!("Manifest-Version: 1.0\r\nMain-Class: {MAIN_CLASS}\r\n\r\n");
    let json = plan.json.to_string();
    let own =
        [("META-INF/MANIFEST.MF", manifest.as_bytes()), ("wasmill/plan.json", json.as_bytes())];
    let shipped = plan.shipped.iter().map(|(name, bytes)| (name.as_str(), &**bytes));
    let mut jar = Vec::new();
    let mut archive = rawzip::ZipArchiveWriter::new(&mut jar);
    for (name, bytes) in own.into_iter().chain(shipped) {
        let (mut entry, config) = archive.new_file(name).start()?;
        let mut writer = config.wrap(&mut entry);
        writer.write_all(bytes)?;
        let (_, descriptor) = writer.finish()?;
        entry.finish(descriptor)?;
    }
    archive.finish()?;
    Ok(jar)
}
