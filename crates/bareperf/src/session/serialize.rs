//! A session's results, for serde.

use core::fmt::Display;

use serde::ser::{Serialize, SerializeStruct, Serializer};

use super::{Outcome, Session};

/// `elapsed_ns`, and `events`: a map from each name to its outcome, in order.
impl Serialize for Session {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut fields = serializer.serialize_struct("Session", 2)?;
        fields.serialize_field("elapsed_ns", &(self.elapsed.as_nanos() as u64))?;
        fields.serialize_field("events", &ByName(self))?;
        fields.end()
    }
}

struct ByName<'a>(&'a Session);

impl Serialize for ByName<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.0.first_of_each_name().map(|outcome| (outcome.name(), outcome)))
    }
}

/// `status`, `value`, `quantity`, `unit`, `raw`, `time_enabled_ns`, `time_running_ns`, `narrowed` and
/// `reason`. What is not known is none, never 0. The status is a
/// [`Status`](crate::Status), and `partial` where threads [may be missing](Session::may_miss_threads).
impl Serialize for Outcome {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let count = self.count.ok();
        let value = count.and_then(|count| count.value().number());
        let quantity = count
            .and_then(|count| count.quantity())
            .or(value.map(|partial| partial as f64 * self.event.scale()));
        let mut fields = serializer.serialize_struct("Outcome", 9)?;
        fields.serialize_field("status", self.status().as_str())?;
        fields.serialize_field("value", &value)?;
        fields.serialize_field("quantity", &quantity)?;
        fields.serialize_field("unit", self.event.unit().as_str())?;
        fields.serialize_field("raw", &value.and(count).map(|count| count.raw()))?;
        fields.serialize_field(
            "time_enabled_ns",
            &count.map(|count| count.time_enabled().as_nanos() as u64),
        )?;
        fields.serialize_field(
            "time_running_ns",
            &count.map(|count| count.time_running().as_nanos() as u64),
        )?;
        fields.serialize_field("narrowed", &self.event.is_narrowed())?;
        fields.serialize_field("reason", &self.reason().map(Text))?;
        fields.end()
    }
}

struct Text<T>(T);

impl<T: Display> Serialize for Text<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}
