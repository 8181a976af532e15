//! The node that gives a step's output timestamps and watermarks.

use wasmill_abi::ValueType;

use super::{NodeOutput, Partitions, StepTranslator, Times, Zone};
use crate::graph::NodeKind;
use crate::graph::rules::{self, Checked};
use crate::plan::{EventTime, PlanError};

impl StepTranslator<'_> {
    pub(super) fn event_time(
        &mut self,
        mut port: NodeOutput,
        mut settings: EventTime,
        times: Times,
        csv: &[String],
    ) -> Checked<NodeOutput> {
        let refuse = |why: String| Err(PlanError::new("event_time", why));
        let spelled = settings.format.unit.is_some()
            || settings.format.pattern.is_some()
            || settings.zone.is_some();
        if settings.field.is_some() && !port.value_type.readable_as(ValueType::Json) {
            return refuse(format!("`field` needs json, and this step gives {}", port.value_type));
        } else if settings.field.is_some() && settings.expr.is_some() {
            return refuse("`event_time` has `field`, and cannot have `expr` too".into());
        } else if settings.field.is_none() && settings.expr.is_none() && spelled {
            return refuse(
                "`unit`, `format` and `zone` say how to read a `field`, and there is none".into(),
            );
        } else if settings.idle.is_some_and(|idle| idle.as_millis() == 0) {
            return refuse("`idle` must be at least 1ms".into());
        }
        settings.format.check().map_err(|why| PlanError::new("event_time", why))?;
        settings.format.zone =
            settings.zone.as_ref().map(|name| rules::zone("event_time", name)).transpose()?;
        settings.by_partition = times.partitions == Partitions::Apart;
        let hold = times.bounded_files && (settings.out_of_order.is_none() || times.is_mixed());
        if times.is_mixed() && !hold {
            tracing::warn!(
                "step `{}`: a shuffle or a union has mixed partitions or files before its \
                 `event_time`, so those that are read later may be late and fail the job; set \
                 `event_time` on the source, or on a `flat_map` that has the source's parallelism",
                self.step.id
            );
        }
        let zone = settings.zone.as_ref().map_or(Zone::None, |_| Zone::Of(self.index));
        let first = self.graph.nodes.len();
        let compile =
            |text| self.time_expression(&mut port, text, Times { zone, ..times }, csv.into());
        let expr = settings.expr.as_deref().map(compile).transpose()?;
        let fields = expr.iter().flat_map(|it| it.reader.fields().cloned()).collect();
        let kind = NodeKind::EventTime { settings, expr, hold };
        let port = self.helper_node(port, "event_time", kind, port.value_type);
        self.check_names(&[first], fields);
        Ok(port)
    }
}
