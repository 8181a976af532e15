//! What a swap leaves behind so that it can be undone: a restore point, and the version before it.

use super::Supervisor;
use crate::checkpoint::store::{RestorePoint, Store};
use crate::checkpoint::{Checkpoint, SwappedModule};
use crate::coordinator::Snapshot;
use crate::job::{Version, checkpointer};
use crate::status::SwapStatus;
use crate::task::RequestId;
use crate::{Error, Result};

impl Supervisor {
    /// The folder that has the restore points, if there is one yet.
    pub(super) fn restore_points(&self) -> impl Iterator<Item = &Store> {
        let own = self.checkpoints.as_ref().map(|writer| &writer.store);
        own.or(self.scratch.as_ref().map(|(store, _)| store)).into_iter()
    }

    /// `module` is the one that is about to be swapped out.
    pub(super) fn write_restore_point(
        &mut self,
        snapshot: Snapshot,
        module: SwappedModule,
    ) -> Result {
        let point = RestorePoint::new(snapshot.id, &module.name);
        let checkpoint = checkpointer::assemble(snapshot, &self.control.live().version);
        let checkpoint = Checkpoint { modules: vec![module], ..checkpoint };
        let environment = &self.control.environment;
        let (store, shared) = match (&mut self.checkpoints, &mut self.scratch) {
            (Some(writer), _) => (&writer.store, Some(&mut writer.shared)),
            (None, Some((store, _))) => (&*store, None),
            (None, none) => {
                let folder = environment.resources.scratch_folder();
                let folder = folder.map_err(Error::io("cannot make a temporary folder"))?;
                let store = Store::open(&environment.storage, &(*folder).as_ref().join("points"))?;
                self.control.live().restore_points = Some(store.dir().to_owned());
                (&none.insert((store, folder)).0, None)
            }
        };
        store.write_restore_point(point, &checkpoint, shared)?;
        self.new_point = Some(point);
        Ok(())
    }

    /// A module keeps the restore point of its last swap that took place.
    pub(super) fn settle_restore_points(&mut self, module: &str, is_swapped: bool) {
        let new = self.new_point.take();
        let is_spare =
            |point: &RestorePoint| point.is_of(module) && (Some(*point) == new) != is_swapped;
        if let Err(error) =
            self.restore_points().try_for_each(|it| it.remove_restore_points(is_spare))
        {
            tracing::warn!("{error}");
        }
    }

    /// The tasks have gone back to the functions from before `swap`.
    pub(super) fn fell_back(&mut self, swap: RequestId, why: String) {
        let on_probation = self.probations.extract_if(.., |_, (id, _)| *id == swap).next();
        let Some((module, (_, before))) = on_probation else { return };
        let mut live = self.control.live();
        let hash = |version: &Version| version.graphs.modules[&module].hash().to_owned();
        let (from, to) = (hash(&live.version), hash(&before));
        live.version = live.version.return_to(&module, &before, None).expect("it has run before");
        drop(live);
        tracing::warn!(
            "module `{module}` is rolled back from {from:.12} to {to:.12}, which is given the record \
             again, since the job would have failed in {why}"
        );
        self.control
            .list_swap(SwapStatus { fell_back: Some(why), ..SwapStatus::new(module, from, to) });
    }
}
